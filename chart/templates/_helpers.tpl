{{- define "operator.name" -}}
{{- printf "%s-operator" .Release.Name -}}
{{- end -}}

{{/* For what is cluster-wide, so that releases of one name in two namespaces don't collide. */}}
{{- define "operator.clusterName" -}}
{{- printf "%s.%s" .Release.Name .Release.Namespace -}}
{{- end -}}

{{- define "operator.policyName" -}}
{{- .Values.policy.name | default (include "operator.clusterName" .) -}}
{{- end -}}

{{- define "operator.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "operator.labels" -}}
{{ include "operator.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Takes a list of the root and an image's values. */}}
{{- define "operator.image" -}}
{{- $image := last . -}}
{{- compact (list ((first .).Values.global.imageRegistry | default $image.registry) $image.repository) | join "/" -}}
{{- with $image.tag }}:{{ . }}{{ end -}}
{{- with $image.digest }}@{{ . }}{{ end -}}
{{- end -}}

{{- define "operator.imagePullSecrets" -}}
{{- with .Values.global.imagePullSecrets -}}
imagePullSecrets:
  {{- range . }}
  - {{ ternary (dict "name" .) . (kindIs "string" .) | toJson }}
  {{- end }}
{{- end -}}
{{- end -}}

{{/* Named for its content, so that a pod of the old release never restarts into the new code. */}}
{{- define "operator.codeName" -}}
{{- $code := .Files.Get "files/operator.js.br" | required "files/operator.js.br is missing: run `npm ci` at the top of the repository." -}}
{{- printf "%s-%s" (include "operator.name" .) (print $code (.Files.Get "files/start.mjs") | sha256sum | trunc 8) -}}
{{- end -}}
