{{- if .Values.ingress.enabled }}
{{- $name := include "oxycline.name" . }}
{{- $services := include "oxycline.services" . | fromJson }}
{{- with .Values.ingress }}
{{- $hosts := values .hosts | uniq | sortAlpha }}
{{- if or (not $hosts) (ne (len $hosts) (len .hosts)) }}
{{- fail "ingress.hosts: give each service to publish a host name of its own" }}
{{- end }}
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
    - hosts: {{ toJson $hosts }}
      secretName: {{ .tls.secretName | default (printf "%s-tls" $name) | quote }}
  {{- end }}
  rules:
    {{- range $service, $host := .hosts }}
    {{- if not (dig $service "clients" false $services) }}
    {{- fail (printf "ingress.hosts.%s: that is not an enabled service which answers clients" $service) }}
    {{- end }}
    - host: {{ quote $host }}
      http:
        paths:
          - path: /metrics
            pathType: Prefix
            backend: {service: {name: {{ $name }}-nowhere, port: {name: closed}}}
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ $name }}-{{ $service }}, port: {name: http}}}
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
