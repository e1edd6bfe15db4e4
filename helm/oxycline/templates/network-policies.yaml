{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $brokers := (include "oxycline.kafka" . | fromYaml).peers }}
{{- range $name, $service := include "oxycline.services" . | fromJson }}
{{- $confined := and $brokers (not .egress) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "oxycline.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "oxycline.component" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress{{ if $confined }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 8470}]
      from:
        - podSelector:
            matchLabels: {{- include "oxycline.selector" $ | nindent 14 }}
        {{- with $policy.prometheus }}{{ toYaml . | nindent 8 }}{{ end }}
    {{- if .clients }}
    - ports: [{port: 8470}]
      {{- with $policy.clients }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- if $confined }}
  egress:
    - to: {{- toYaml $brokers | nindent 8 }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
  {{- end }}
{{- end }}
{{- if eq .Values.kafka.mode "bundled" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "oxycline.metadata" (list . "kafka") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "oxycline.component" (list . "kafka") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9092}]
      from:
        - podSelector:
            matchLabels: {{- include "oxycline.selector" . | nindent 14 }}
{{- end }}
{{- end }}
