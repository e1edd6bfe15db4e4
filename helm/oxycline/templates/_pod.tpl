{{/* What every pod's spec starts with. */}}
{{- define "oxycline.podBasics" -}}
automountServiceAccountToken: false
# Kubernetes would otherwise add variables that start with OXYCLINE_ and KAFKA_, and both are read as settings.
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "oxycline.hardened" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The spec of a claim, from a value with `size`, `storageClass` and perhaps `accessMode`. */}}
{{- define "oxycline.claim" -}}
accessModes: [{{ .accessMode | default "ReadWriteOnce" }}]
resources:
  requests: {storage: {{ .size }}}
{{- with .storageClass }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}

{{/* A service's pod template. Takes (list $ service). */}}
{{- define "oxycline.pod" -}}
{{- $root := first . -}}
{{- $service := last . -}}
{{- $name := include "oxycline.name" $root -}}
{{- $kafka := include "oxycline.kafka" $root | fromYaml -}}
{{- $archive := ne $service.archive "none" -}}
{{- $affinity := deepCopy $service.affinity -}}
{{- $together := and $archive (eq $root.Values.archive.accessMode "ReadWriteOnce") -}}
{{- if $together -}}
  {{- $key := "requiredDuringSchedulingIgnoredDuringExecution" -}}
  {{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (dict "oxycline/archive" $name)) -}}
  {{- $terms := append (dig "podAffinity" $key list $affinity) $term -}}
  {{- $affinity = mergeOverwrite $affinity (dict "podAffinity" (dict $key $terms)) -}}
{{- end -}}
metadata:
  labels:
    {{- include "oxycline.component" (list $root $service.name) | nindent 4 }}
    {{- if $archive }}
    oxycline/archive: {{ $name }}
    {{- end }}
    {{- with $service.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  annotations:
    # Sites are left out: services read them anew, and adding a pen must not interrupt the others' alarms.
    checksum/settings: {{ omit (include "oxycline.settings" $root | fromYaml) "sites" | toJson | sha256sum }}
    {{- with $service.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- include "oxycline.podBasics" $root | nindent 2 }}
  serviceAccountName: {{ $name }}-{{ $service.account }}
  securityContext: {{- toYaml $root.Values.podSecurityContext | nindent 4 }}
  terminationGracePeriodSeconds: 40
  {{- range $key, $value := pick $service "nodeSelector" "tolerations" "priorityClassName" "runtimeClassName" }}
  {{- with $value }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with $affinity }}
  affinity: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if not $together }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "oxycline.component" (list $root $service.name) | nindent 10 }}
  {{- end }}
  containers:
    - name: {{ $service.name }}
      image: {{ include "oxycline.image" (list $root $service.image) | quote }}
      imagePullPolicy: {{ $root.Values.image.pullPolicy }}
      command: [oxycline]
      args: [serve, {{ $service.serve }}, /etc/oxycline/oxycline.yaml]
      env:
        {{- $variables := dict
          "reader-token" "OXYCLINE_HTTP__READER_TOKEN"
          "writer-token" "OXYCLINE_HTTP__WRITER_TOKEN"
          "signing-key" "OXYCLINE_REGISTRY__SIGNING_KEY"
          "public-key" "OXYCLINE_REGISTRY__PUBLIC_KEY"
        }}
        {{- range prepend $service.secrets "reader-token" }}
        - name: {{ get $variables . }}
          valueFrom:
            secretKeyRef: {name: {{ include "oxycline.secretName" $root | quote }}, key: {{ . }}}
        {{- end }}
        {{- with $kafka.password }}
        - name: OXYCLINE_KAFKA__PASSWORD
          valueFrom:
            secretKeyRef: {{ toJson . }}
        {{- end }}
        {{- range $key, $value := $service.env }}
        - {name: {{ quote $key }}, value: {{ quote $value }}}
        {{- end }}
      {{- with $service.envSecrets }}
      envFrom:
        {{- range . }}
        - secretRef: {name: {{ quote . }}}
        {{- end }}
      {{- end }}
      ports:
        - {name: http, containerPort: 8470}
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
        failureThreshold: 60
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 15
        timeoutSeconds: 10
        failureThreshold: 4
      readinessProbe:
        httpGet: {path: {{ $service.readinessPath }}, port: http}
        periodSeconds: 5
        timeoutSeconds: 5
      {{- if $service.clients }}
      lifecycle:
        # Requests keep coming until the Service has dropped this pod.
        preStop: {sleep: {seconds: 5}}
      {{- end }}
      resources: {{- toYaml $service.resources | nindent 8 }}
      {{- include "oxycline.hardened" . | nindent 6 }}
      volumeMounts:
        # The whole folder: a file mounted by subPath is never updated.
        - {name: settings, mountPath: /etc/oxycline, readOnly: true}
        - {name: data, mountPath: /var/lib/oxycline}
        - {name: tmp, mountPath: /tmp}
        {{- if $archive }}
        - {name: archive, mountPath: /var/lib/oxycline-archive, readOnly: {{ eq $service.archive "read" }}}
        {{- end }}
        {{- with $service.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - name: settings
      projected:
        sources:
          - secret: {name: {{ $name }}-settings}
          {{- with $kafka.files }}{{ toYaml . | nindent 10 }}{{ end }}
    - {name: tmp, emptyDir: {}}
    {{- if not $service.persistence.enabled }}
    - {name: data, emptyDir: {}}
    {{- end }}
    {{- if $archive }}
    - name: archive
      persistentVolumeClaim:
        claimName: {{ $root.Values.archive.existingClaim | default (printf "%s-archive" $name) | quote }}
    {{- end }}
    {{- with $service.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
