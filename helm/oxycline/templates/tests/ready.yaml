apiVersion: v1
kind: Pod
metadata:
  {{- include "oxycline.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "oxycline.podBasics" . | nindent 2 }}
  serviceAccountName: {{ include "oxycline.name" . }}-services
  securityContext: {{- toYaml .Values.podSecurityContext | nindent 4 }}
  restartPolicy: Never
  containers:
    - name: test
      image: {{ include "oxycline.image" (list . "serve") | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command:
        - python
        - -c
        - {{ .Files.Get "files/check.py" | toYaml | indent 8 | trim }}
      args:
        {{- range $name, $_ := include "oxycline.services" . | fromJson }}
        - {{ $name }}=http://{{ include "oxycline.name" $ }}-{{ $name }}.{{ $.Release.Namespace }}.svc:8470
        {{- end }}
      env:
        - name: READER_TOKEN
          valueFrom:
            secretKeyRef: {name: {{ include "oxycline.secretName" . | quote }}, key: reader-token}
      resources:
        requests: {cpu: 10m, memory: 64Mi}
        limits: {memory: 256Mi}
      {{- include "oxycline.hardened" . | nindent 6 }}
      volumeMounts:
        - {name: settings, mountPath: /etc/oxycline, readOnly: true}
  volumes:
    - name: settings
      projected:
        sources:
          - secret: {name: {{ include "oxycline.name" . }}-settings}
