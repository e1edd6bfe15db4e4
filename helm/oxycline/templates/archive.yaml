{{- if not (or .Values.archive.existingClaim (dig "archive" "url" "" .Values.settings)) }}
{{- $mounted := false }}
{{- range include "oxycline.services" . | fromJson }}{{ $mounted = or $mounted (ne .archive "none") }}{{ end }}
{{- if $mounted }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "oxycline.metadata" (list . "archive") | nindent 2 }}
  annotations:
    # The only copy of readings that Kafka has expired.
    helm.sh/resource-policy: keep
spec: {{- include "oxycline.claim" .Values.archive | nindent 2 }}
{{- end }}
{{- end }}
