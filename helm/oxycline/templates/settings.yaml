{{- include "oxycline.checkKeys" (list .Values.settings (.Files.Get "files/settings-keys.yaml" | fromYaml) "settings") }}
# A Secret, since sites' tokens and the addresses of alarms may stand in it.
apiVersion: v1
kind: Secret
metadata: {{- include "oxycline.metadata" (list . "settings") | nindent 2 }}
data:
  oxycline.yaml: {{ include "oxycline.settings" . | b64enc }}
