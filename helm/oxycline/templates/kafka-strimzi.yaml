{{- if eq .Values.kafka.mode "strimzi" }}
{{- $name := include "oxycline.name" . }}
{{- $strimzi := .Values.kafka.strimzi }}
{{- $copies := min 3 $strimzi.replicas }}
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
spec:
  kafka:
    {{- with $strimzi.version }}
    version: {{ quote . }}
    {{- end }}
    listeners:
      - name: tls
        port: 9093
        type: internal
        tls: true
        authentication: {type: scram-sha-512}
    authorization: {type: simple}
    config:
      auto.create.topics.enable: false
      default.replication.factor: {{ $copies }}
      min.insync.replicas: {{ max 1 (sub $copies 1) }}
      offsets.topic.replication.factor: {{ $copies }}
      transaction.state.log.replication.factor: {{ $copies }}
      transaction.state.log.min.isr: {{ max 1 (sub $copies 1) }}
  # No topic operator: the services create their topics, each with its retention.
  entityOperator:
    userOperator: {}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata:
  {{- include "oxycline.metadata" (list . "nodes") | nindent 2 }}
    strimzi.io/cluster: {{ $name }}
spec:
  replicas: {{ $strimzi.replicas }}
  roles: [controller, broker]
  resources: {{- toYaml $strimzi.resources | nindent 4 }}
  storage:
    type: jbod
    volumes:
      - id: 0
        type: persistent-claim
        size: {{ $strimzi.size }}
        kraftMetadata: shared
        deleteClaim: false
        {{- with $strimzi.storageClass }}
        class: {{ quote . }}
        {{- end }}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaUser
metadata:
  {{- include "oxycline.metadata" (list . "kafka-user") | nindent 2 }}
    strimzi.io/cluster: {{ $name }}
spec:
  authentication: {type: scram-sha-512}
  authorization:
    type: simple
    acls:
      {{- $prefix := dig "topics" "prefix" "oxycline." .Values.settings | required "Strimzi's ACLs need settings.topics.prefix" }}
      - resource: {type: topic, name: {{ quote $prefix }}, patternType: prefix}
        operations: [Create, Describe, DescribeConfigs, Read, Write]
      - resource: {type: group, name: {{ quote $prefix }}, patternType: prefix}
        operations: [Describe, Read]
{{- end }}
