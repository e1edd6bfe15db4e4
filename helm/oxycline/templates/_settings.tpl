{{/* How the services reach Kafka in each mode: their `kafka` settings and the Secrets behind them, as YAML. */}}
{{- define "oxycline.kafka" -}}
{{- $name := include "oxycline.name" . -}}
{{- if eq .Values.kafka.mode "bundled" }}
settings:
  bootstrap_servers: {{ $name }}-kafka.{{ .Release.Namespace }}.svc:9092
  security_protocol: SASL_PLAINTEXT
  sasl_mechanism: PLAIN
  username: oxycline
password: {name: {{ include "oxycline.secretName" . | quote }}, key: kafka-password}
peers:
  - podSelector:
      matchLabels: {{- include "oxycline.component" (list . "kafka") | nindent 8 }}
{{- else if eq .Values.kafka.mode "strimzi" }}
settings:
  bootstrap_servers: {{ $name }}-kafka-bootstrap.{{ .Release.Namespace }}.svc:9093
  security_protocol: SASL_SSL
  sasl_mechanism: SCRAM-SHA-512
  username: {{ $name }}-kafka-user
  ca_file: /etc/oxycline/kafka-ca.crt
  # Stated, or a service that starts before the last broker would create topics with too few copies.
  replication: {{ min 3 .Values.kafka.strimzi.replicas }}
password: {name: {{ $name }}-kafka-user, key: password}
files:
  - secret: {name: {{ $name }}-cluster-ca-cert, items: [{key: ca.crt, path: kafka-ca.crt}]}
peers:
  - podSelector:
      matchLabels: {strimzi.io/cluster: {{ $name }}}
{{- else }}
{{- with .Values.kafka.external }}
{{- $sasl := hasPrefix "SASL" .securityProtocol }}
{{- if and (or .caSecret .clientCertSecret) (not (hasSuffix "SSL" .securityProtocol)) }}
{{- fail "kafka.external: certificates need the securityProtocol SSL or SASL_SSL" }}
{{- end }}
settings:
  bootstrap_servers: {{ required "kafka.external.bootstrapServers is needed" .bootstrapServers | quote }}
  security_protocol: {{ .securityProtocol }}
  {{- if $sasl }}
  sasl_mechanism: {{ .saslMechanism }}
  username: {{ required "kafka.external.username is needed for SASL" .username | quote }}
  {{- end }}
  {{- if .caSecret }}
  ca_file: /etc/oxycline/kafka-ca.crt
  {{- end }}
  {{- if .clientCertSecret }}
  cert_file: /etc/oxycline/kafka.crt
  key_file: /etc/oxycline/kafka.key
  {{- end }}
{{- if $sasl }}
password: {name: {{ required "kafka.external.passwordSecret is needed for SASL" .passwordSecret | quote }}, key: password}
{{- end }}
files:
  {{- with .caSecret }}
  - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: kafka-ca.crt}]}
  {{- end }}
  {{- with .clientCertSecret }}
  - secret: {name: {{ quote . }}, items: [{key: tls.crt, path: kafka.crt}, {key: tls.key, path: kafka.key}]}
  {{- end }}
peers: {{ toJson .peers }}
{{- end }}
{{- end }}
{{- end }}

{{/* The settings file. */}}
{{- define "oxycline.settings" -}}
{{- $ours := dict
  "data_dir" "/var/lib/oxycline"
  "http" (dict "host" "0.0.0.0" "port" 8470)
  "kafka" (include "oxycline.kafka" . | fromYaml).settings
  "archive" (dict "url" "/var/lib/oxycline-archive")
-}}
{{ mergeOverwrite $ours (deepCopy .Values.settings) | toYaml }}
{{- end }}

{{/*
Refuses a key that the services would. Running ones only log it, and it would stop them at their next restart.
Takes (list value keys path), with keys from files/settings-keys.yaml.
*/}}
{{- define "oxycline.checkKeys" -}}
{{- $value := index . 0 }}{{ $keys := index . 1 }}{{ $path := index . 2 -}}
{{- if and $keys (kindIs "slice" $value) -}}
  {{- range $value }}{{ include "oxycline.checkKeys" (list . $keys $path) }}{{ end -}}
{{- else if and $keys (kindIs "map" $value) -}}
  {{- range $key, $inner := $value -}}
    {{- $known := ternary "*" $key (hasKey $keys "*") -}}
    {{- if not (hasKey $keys $known) -}}
      {{- fail (printf "%s.%s is not a setting; choose from %s" $path $key (keys $keys | sortAlpha | join ", ")) -}}
    {{- end -}}
    {{- include "oxycline.checkKeys" (list $inner (get $keys $known) (printf "%s.%s" $path $key)) -}}
  {{- end -}}
{{- end -}}
{{- end }}
