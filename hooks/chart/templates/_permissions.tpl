{{/* docs/administrators/permissions.md says what each permission is for. */}}
{{- define "crdlift.clusterRules" }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list]
{{- /* A rule with no names would cover every CRD. */}}
{{- with concat (keys .crds) (include "crdlift.retiredCrds" . | fromJsonArray) | uniq | sortAlpha }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: {{ toJson . }}
  verbs: [get, create, patch, delete]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions/status]
  resourceNames: {{ toJson . }}
  verbs: [patch]
{{- /* Any of these kinds may have been carried by an earlier revision, hence delete. */}}
{{- range . }}
{{- $name := splitn "." 2 . }}
- apiGroups: [{{ quote $name._1 }}]
  resources: [{{ quote $name._0 }}]
  verbs: [get, list, patch, delete]
- apiGroups: [{{ quote $name._1 }}]
  resources: [{{ printf "%s/status" $name._0 | quote }}]
  verbs: [patch]
{{- end }}
{{- end }}
{{- include "crdlift.carriedRules" . }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
- apiGroups: [apps]
  resources: [deployments, statefulsets]
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations, mutatingadmissionpolicies, validatingadmissionpolicies]
  verbs: [list]
{{- with .values.rbac.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* The entries of crdlift.retired that name a whole CRD, and not one of its versions. */}}
{{- define "crdlift.retiredCrds" -}}
{{- $names := list -}}
{{- range .values.retired }}{{ if not (contains "/" .) }}{{ $names = append $names . }}{{ end }}{{ end -}}
{{- toJson $names -}}
{{- end -}}

{{/* Carried objects, by name. A Secret gets no cluster-wide rule: it has to be in the release's namespace. */}}
{{- define "crdlift.carriedRules" -}}
{{- $plurals := dict -}}
{{- range $name, $kind := .crds -}}
  {{- $parts := splitn "." 2 $name -}}
  {{- $_ := set $plurals (printf "%s.%s" $kind $parts._1) $parts._0 -}}
{{- end -}}
{{- $names := dict -}}
{{- range .carried -}}
  {{- $resource := printf "%s.%s" (get $plurals (printf "%s.%s" .kind .group) | default (include "crdlift.plural" .kind)) .group -}}
  {{- if and .name (ne $resource "secrets.") -}}
    {{- $_ := set $names $resource (append (get $names $resource | default list) .name) -}}
  {{- end -}}
{{- end -}}
{{- range $resource, $objects := $names }}
{{- $parts := splitn "." 2 $resource }}
- apiGroups: [{{ quote $parts._1 }}]
  resources: [{{ quote $parts._0 }}]
  resourceNames: {{ uniq $objects | toJson }}
  verbs: [get, create, patch, delete]
{{- end }}
{{- end -}}

{{/* The plural that Kubernetes' own generators give a kind. */}}
{{- define "crdlift.plural" -}}
{{- $kind := lower . -}}
{{- if eq $kind "endpoints" }}{{ $kind }}
{{- else if regexMatch "(s|x|z|ch|sh)$" $kind }}{{ $kind }}es
{{- else if regexMatch "[^aeiou]y$" $kind }}{{ trimSuffix "y" $kind }}ies
{{- else }}{{ $kind }}s
{{- end -}}
{{- end -}}

{{- define "crdlift.namespaceRules" }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, create, update, delete]
{{- range .carried }}
{{- if and (eq .kind "Secret") (not .group) .name }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ quote .name }}]
  verbs: [patch]
{{- end }}
{{- end }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, create, update, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update, delete]
{{- if .carried }}
- apiGroups: [authorization.k8s.io]
  resources: [localsubjectaccessreviews]
  verbs: [create]
{{- end }}
{{- include "crdlift.workloadRules" . }}
{{- end -}}

{{/* To wait for a rollout, and to say why it is slow. */}}
{{- define "crdlift.workloadRules" }}
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets]
  verbs: [get, list]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list]
- apiGroups: [""]
  resources: [pods, events]
  verbs: [get, list]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- end -}}
