{{- if eq .Values.kafka.mode "bundled" }}
{{- $this := list . "kafka" }}
{{- $kafka := include "oxycline.kafka" . | fromYaml }}
{{- $bundled := .Values.kafka.bundled }}
apiVersion: v1
kind: Service
metadata: {{- include "oxycline.metadata" $this | nindent 2 }}
spec:
  selector: {{- include "oxycline.component" $this | nindent 4 }}
  ports:
    - {name: kafka, port: 9092, targetPort: kafka}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "oxycline.metadata" $this | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "oxycline.name" . }}-kafka
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "oxycline.component" $this | nindent 6 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {{- include "oxycline.claim" $bundled | nindent 8 }}
  template:
    metadata:
      labels: {{- include "oxycline.component" $this | nindent 8 }}
    spec:
      {{- include "oxycline.podBasics" . | nindent 6 }}
      {{- $context := deepCopy .Values.podSecurityContext }}
      {{- /* The image's scripts belong to its own user. */}}
      {{- range list "runAsUser" "runAsGroup" "fsGroup" }}
      {{- if get $context . }}{{ $_ := set $context . 1000 }}{{ end }}
      {{- end }}
      securityContext: {{- toYaml $context | nindent 8 }}
      terminationGracePeriodSeconds: 60
      nodeSelector: {{ toJson $bundled.nodeSelector }}
      tolerations: {{ toJson $bundled.tolerations }}
      containers:
        - name: kafka
          image: {{ quote $bundled.image }}
          env:
            - name: CLIENT_PASSWORD
              valueFrom:
                secretKeyRef: {{ toJson $kafka.password }}
            # Setting one property discards all the image's defaults, so each is stated.
            - {name: CLUSTER_ID, value: b3h5Y2xpbmUtYnVuZGxlZA}
            - {name: KAFKA_HEAP_OPTS, value: "-Xms{{ $bundled.heap }} -Xmx{{ $bundled.heap }}"}
            - {name: KAFKA_NODE_ID, value: "1"}
            - {name: KAFKA_PROCESS_ROLES, value: "broker,controller"}
            - {name: KAFKA_LISTENERS, value: "CLIENT://:9092,CONTROLLER://localhost:9093,SELF://localhost:9094"}
            - {name: KAFKA_ADVERTISED_LISTENERS, value: "CLIENT://{{ $kafka.settings.bootstrap_servers }},SELF://localhost:9094"}
            - {name: KAFKA_LISTENER_SECURITY_PROTOCOL_MAP, value: "CLIENT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT,SELF:PLAINTEXT"}
            - {name: KAFKA_CONTROLLER_LISTENER_NAMES, value: CONTROLLER}
            - {name: KAFKA_CONTROLLER_QUORUM_VOTERS, value: "1@localhost:9093"}
            - {name: KAFKA_INTER_BROKER_LISTENER_NAME, value: SELF}
            - {name: KAFKA_SASL_ENABLED_MECHANISMS, value: PLAIN}
            - name: KAFKA_LISTENER_NAME_CLIENT_PLAIN_SASL_JAAS_CONFIG
              value: org.apache.kafka.common.security.plain.PlainLoginModule required user_oxycline="$(CLIENT_PASSWORD)";
            # Below the volume's root, where Kafka would take lost+found for a topic.
            - {name: KAFKA_LOG_DIRS, value: /var/lib/kafka/data/log}
            - {name: KAFKA_AUTO_CREATE_TOPICS_ENABLE, value: "false"}
            - {name: KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR, value: "1"}
            - {name: KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS, value: "4"}
            - {name: KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR, value: "1"}
            - {name: KAFKA_TRANSACTION_STATE_LOG_MIN_ISR, value: "1"}
            - {name: KAFKA_LOG_CLEANER_DEDUPE_BUFFER_SIZE, value: "16777216"}
          ports:
            - {name: kafka, containerPort: 9092}
          startupProbe:
            tcpSocket: {port: kafka}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            tcpSocket: {port: kafka}
            periodSeconds: 15
            failureThreshold: 4
          readinessProbe:
            tcpSocket: {port: kafka}
            periodSeconds: 5
          resources: {{- toYaml $bundled.resources | nindent 12 }}
          {{- include "oxycline.hardened" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/kafka/data}
            - {name: config, mountPath: /opt/kafka/config}
            - {name: logs, mountPath: /opt/kafka/logs}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, emptyDir: {}}
        - {name: logs, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
{{- end }}
