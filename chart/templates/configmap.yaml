apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "operator.codeName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "operator.labels" . | nindent 4 }}
data:
  start.mjs: {{ .Files.Get "files/start.mjs" | quote }}
binaryData:
  operator.js.br: {{ .Files.Get "files/operator.js.br" | b64enc }}
