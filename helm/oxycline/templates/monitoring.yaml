{{- with .Values.monitoring }}
{{- if .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "oxycline.metadata" (list $ "metrics") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "oxycline.selector" $ | nindent 6 }}
  # The rules and dashboards look for job="oxycline", and tell services apart by `service`.
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .serviceMonitor.interval }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "oxycline.metadata" (list $ "water") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "oxycline.component" (list $ "exporter") | nindent 6 }}
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: http
      path: /metrics/water
      interval: {{ .serviceMonitor.interval }}
      authorization:
        credentials: {name: {{ include "oxycline.secretName" $ | quote }}, key: reader-token}
      relabelings:
        - {action: replace, targetLabel: endpoint, replacement: water}
{{- end }}
{{- if .prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "oxycline.metadata" (list $ "rules") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- /* Each release watches its own namespace, so that a second one neither repeats nor hides an alert. */}}
  {{- $ours := printf "job=\"oxycline\", namespace=\"%s\"" $.Release.Namespace }}
  {{- $.Files.Get "files/rules.yml" | replace "job=\"oxycline\"" $ours | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "oxycline.metadata" (list $ "dashboards") | nindent 2 }}
    {{- with .dashboards.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data: {{- ($.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
