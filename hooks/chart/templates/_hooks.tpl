{{/*
The one template for chart authors: {{ include "crdlift.hooks" . }}

The others all take $hook, a dict that is filled in here, step by step. A template can only return text, so
those that work something out set it on the dict that they are given.
*/}}
{{- define "crdlift.hooks" -}}
{{- $hook := dict "root" . -}}
{{- include "crdlift.context" $hook -}}
{{- include "crdlift.collect" $hook -}}
{{- if and $hook.values.enabled $hook.crdFiles -}}
  {{- include "crdlift.inventory" $hook -}}
  {{- include "crdlift.payload" $hook -}}
  {{- include "crdlift.checkSize" $hook -}}
  {{- include "crdlift.contents" $hook -}}
  {{- include "crdlift.payloadObjects" $hook -}}
  {{- include "crdlift.rights" $hook -}}
  {{- include "crdlift.networkPolicies" $hook -}}
  {{- include "crdlift.jobs" $hook -}}
  {{- include "crdlift.uninstallJob" $hook -}}
  {{- if $hook.values.doctor.enabled }}{{ include "crdlift.doctor" $hook }}{{ end -}}
{{- else -}}
  {{- $_ := set $hook "manifests" (merge $hook.manifests $hook.resourceFiles) -}}
  {{- if and $hook.values.enabled $hook.optionalCrds .Release.IsUpgrade -}}
    {{- $_ = set $hook "payload" list -}}
    {{- include "crdlift.codePayload" (dict "hook" $hook "events" "pre-upgrade") -}}
    {{- include "crdlift.payloadObjects" $hook -}}
    {{- include "crdlift.keepRights" $hook -}}
    {{- include "crdlift.networkPolicy" (dict "hook" $hook "suffix" "" "events" "pre-upgrade") -}}
    {{- include "crdlift.keepJob" $hook -}}
  {{- end -}}
{{- end -}}
{{- range $hook.manifests }}
{{- if trim . }}
---
{{ . }}
{{- end }}
{{- end }}
{{ end -}}
