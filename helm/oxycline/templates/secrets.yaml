{{- if not .Values.secrets.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "oxycline.secretName" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "oxycline.metadata" (list . "secrets") | nindent 2 }}
  annotations:
    # The volumes outlive an uninstall too, and buoys and signed models depend on these.
    helm.sh/resource-policy: keep
data:
  {{- range list "writer-token" "reader-token" "kafka-password" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 48 | b64enc) }}
  {{- end }}
  {{- $signing := get $kept "signing-key" | b64dec | default (randAlphaNum 48) }}
  signing-key: {{ b64enc $signing }}
  public-key: {{ get $kept "public-key" | default (include "oxycline.publicKey" $signing | b64enc) }}
{{- end }}
