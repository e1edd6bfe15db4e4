{{- if eq .Values.kafka.mode "strimzi" }}
{{- $name := include "oxycline.name" . }}
{{- $strimzi := .Values.kafka.strimzi }}
{{- $copies := min 3 $strimzi.replicas }}
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  # It holds the cluster's id. One made anew would get another, and could not use the brokers' volumes.
  annotations: {helm.sh/resource-policy: keep}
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
  # Short, since a broker's host name is CLUSTER-POOL-NUMBER.
  name: nodes-{{ sha256sum $name | trunc 6 }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    strimzi.io/cluster: {{ $name }}
  annotations: {helm.sh/resource-policy: keep}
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
