apiVersion: v1
kind: ServiceAccount
metadata: {{- include "oxycline.metadata" (list . "services") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "oxycline.metadata" (list . "archive") | nindent 2 }}
  {{- with .Values.archive.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- range $name, $service := include "oxycline.services" . | fromJson }}
{{- $this := list $ $name }}
---
apiVersion: apps/v1
kind: {{ .kind }}
metadata: {{- include "oxycline.metadata" $this | nindent 2 }}
spec:
  {{- if not .autoscaling.enabled }}
  replicas: {{ .replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "oxycline.component" $this | nindent 6 }}
  {{- if .persistence.enabled }}
  serviceName: {{ include "oxycline.name" $ }}-{{ $name }}
  # In order, a pod that never gets ready would block the upgrade that mends it.
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {{- include "oxycline.claim" .persistence | nindent 8 }}
  {{- else if .single }}
  strategy: {type: Recreate}
  {{- else }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- end }}
  template: {{- include "oxycline.pod" (list $ $service) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "oxycline.metadata" $this | nindent 2 }}
spec:
  type: {{ .serviceType }}
  selector: {{- include "oxycline.component" $this | nindent 4 }}
  ports:
    - {name: http, port: 8470, targetPort: http}
{{- if .several }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "oxycline.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: {{ .maxUnavailable }}
  # While Kafka is down no pod is ready, and that must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "oxycline.component" $this | nindent 6 }}
{{- end }}
{{- if .autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "oxycline.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: {{ .kind }}, name: {{ include "oxycline.name" $ }}-{{ $name }}}
  minReplicas: {{ .autoscaling.minReplicas }}
  maxReplicas: {{ .autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .autoscaling.cpuPercent }}}
    {{- with .autoscaling.metrics }}{{ toYaml . | nindent 4 }}{{ end }}
  behavior:
    # Each change pauses the consumer group while partitions and their state move.
    scaleUp: {stabilizationWindowSeconds: 120}
    scaleDown: {stabilizationWindowSeconds: 900}
{{- end }}
{{- end }}
