{{- /* A service's pod in all but its command, so that it loads the settings as they do. */}}
{{- $own := dict "name" "test" "serve" "test" "account" "services" "image" "serve" "archive" "none" "clients" false }}
{{- $service := mergeOverwrite (deepCopy .Values.defaults) $own (dict "persistence" (dict "enabled" false)) }}
{{- $spec := (include "oxycline.pod" (list . $service) | fromYaml).spec }}
{{- $container := omit (first $spec.containers) "ports" "startupProbe" "livenessProbe" "readinessProbe" }}
{{- $urls := list }}
{{- range $name, $each := include "oxycline.services" . | fromJson }}
  {{- if or .several (gt (int .replicas) 0) }}
    {{- $urls = append $urls (printf "%s=http://%s-%[1]s.%[3]s.svc:8470" $name (include "oxycline.name" $) $.Release.Namespace) }}
  {{- end }}
{{- end }}
{{- $_ := set $container "command" (list "python" "-c" (.Files.Get "files/check.py")) }}
{{- $_ = set $container "args" $urls }}
{{- $_ = set $spec "containers" (list $container) }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "oxycline.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec: {{- set $spec "restartPolicy" "Never" | toYaml | nindent 2 }}
