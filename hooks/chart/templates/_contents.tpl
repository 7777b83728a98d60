{{/* The only object here that is not a hook. Hooks show in no diff and start no auto-sync; a change in this does. */}}
{{- define "crdlift.contents" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .name | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "crdlift.labels" . | nindent 4 }}
  {{- with .values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- $digests := list }}
  {{- range .payload }}{{ if ne .group "code" }}{{ $digests = append $digests (toJson .fields | sha256sum) }}{{ end }}{{ end }}
  {{- /* These settings can turn a refusal into an upgrade, so changing one has to start a sync too. */}}
  {{- $digests = append $digests (pick .values "allow" "retired" | toJson) }}
  digest: {{ join "," $digests | sha256sum | quote }}
  crds: |
    {{- range keys .crds | sortAlpha }}
    {{ . }}
    {{- end }}
  resources: |
    {{- range .carried }}
    {{ compact (list .kind .group) | join "." }} {{ compact (list .namespace .name) | join "/" }}
    {{- end }}
{{ end -}}
