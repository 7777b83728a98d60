{{- range $name, $pool := .Values.pools }}
{{- if $pool }}
---
apiVersion: gpu.crdlift.dev/v1
kind: GpuNodePool
metadata:
  name: {{ printf "%s.%s" $name (include "operator.policyName" $) | quote }}
  labels:
    {{- include "operator.labels" $ | nindent 4 }}
    gpu.crdlift.dev/operator-namespace: {{ $.Release.Namespace | quote }}
spec:
  policy: {{ include "operator.policyName" $ | quote }}
  {{- toYaml $pool | nindent 2 }}
{{- end }}
{{- end }}
