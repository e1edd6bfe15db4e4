{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "oxycline.secretName" .)).data | default dict }}
{{- $random := list "writer-token" "reader-token" "kafka-password" }}
{{- $missing := false }}
{{- range concat $random (list "signing-key" "public-key") }}{{ $missing = or $missing (not (get $kept .)) }}{{ end }}
{{- if and $missing (not .Values.secrets.existingSecret) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "oxycline.metadata" (list . "secrets") | nindent 2 }}
  annotations:
    # A hook is no part of the release: an uninstall leaves it, and a rollback cannot bring back a revoked token.
    helm.sh/hook: pre-install,pre-upgrade
data:
  {{- range $random }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 48 | b64enc) }}
  {{- end }}
  {{- $signing := get $kept "signing-key" | b64dec | default (randAlphaNum 48) }}
  signing-key: {{ b64enc $signing }}
  {{- $public := and (get $kept "signing-key") (get $kept "public-key") }}
  public-key: {{ $public | default (include "oxycline.publicKey" $signing | b64enc) }}
{{- end }}
