{{- if .Values.ingress.enabled }}
{{- $name := include "oxycline.name" . }}
{{- $services := include "oxycline.services" . | fromJson }}
{{- with .Values.ingress }}
{{- if eq .host .ingestHost }}{{ fail "ingress: set host, ingestHost, or both to different names" }}{{ end }}
{{- if and .host (not $services.api) }}{{ fail "ingress.host needs services.api" }}{{ end }}
{{- if and .ingestHost (not $services.ingest) }}{{ fail "ingress.ingestHost needs services.ingest" }}{{ end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "oxycline.metadata" (list $ "ingress") | nindent 2 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tls.enabled }}
  tls:
    - hosts: {{ list .host .ingestHost | compact | toJson }}
      secretName: {{ .tls.secretName | default (printf "%s-tls" $name) | quote }}
  {{- end }}
  rules:
    {{- with .host }}
    - host: {{ quote . }}
      http:
        paths:
          - path: /metrics
            pathType: Prefix
            backend: {service: {name: {{ $name }}-nowhere, port: {number: 8470}}}
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ $name }}-api, port: {name: http}}}
    {{- end }}
    {{- with .ingestHost }}
    - host: {{ quote . }}
      http:
        paths:
          - path: /v1
            pathType: Prefix
            backend: {service: {name: {{ $name }}-ingest, port: {name: http}}}
    {{- end }}
{{- end }}
---
# Metrics need no token, and an Ingress cannot refuse a path. It can send one to a Service without pods.
apiVersion: v1
kind: Service
metadata: {{- include "oxycline.metadata" (list . "nowhere") | nindent 2 }}
spec:
  ports:
    - {name: closed, port: 8470}
{{- end }}
