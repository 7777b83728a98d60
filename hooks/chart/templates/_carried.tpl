{{/*
Sets nameable: the objects that the hook may write and delete, each with resource, name and atHome.
A ClusterRole's rule covers that name in every namespace, so one that is known to be in the release's goes in the Role.
*/}}
{{- define "crdlift.nameable" -}}
{{- $home := .root.Release.Namespace -}}
{{- $names := dict -}}
{{- range $name, $kind := .crds }}{{ $_ := set $names (printf "%s.%s" $kind (splitn "." 2 $name)._1) $name }}{{ end -}}
{{- $nameable := list -}}
{{- range .carried -}}
  {{- $resource := get $names (printf "%s.%s" .kind .group) | default (printf "%s.%s" (include "crdlift.plural" .kind) .group) -}}
  {{- $isNamespaced := or (has $resource $.namespacedCrds) (has $resource (list "secrets." "configmaps.")) -}}
  {{- /* A Secret gets no cluster-wide rule: it has to be in the release's namespace. */ -}}
  {{- $atHome := or (eq $resource "secrets.") (and $isNamespaced (eq (.namespace | default $home) $home)) -}}
  {{- if .name }}{{ $nameable = append $nameable (dict "resource" $resource "name" .name "atHome" $atHome "isCarried" true) }}{{ end -}}
{{- end -}}

{{- /*
What an earlier revision carried, for the hook to delete. Only Helm can look: under Argo CD, lookup finds nothing.
Whoever can edit that ConfigMap chooses these names, so outside the namespace only the chart's own kinds count.
*/ -}}
{{- $record := lookup "v1" "ConfigMap" $home (include "crdlift.ownName" (list . "record")) -}}
{{- $earlier := (include "crdlift.textAt" (list $record "data" "record.json") | fromJson).resources -}}
{{- range ternary $earlier list (kindIs "slice" $earlier) -}}
  {{- $group := regexFind "^[^/]*/" (include "crdlift.textAt" (list . "apiVersion")) | trimSuffix "/" -}}
  {{- $resource := printf "%s.%s" (include "crdlift.textAt" (list . "plural")) $group -}}
  {{- $name := include "crdlift.textAt" (list . "name") -}}
  {{- $atHome := eq (include "crdlift.textAt" (list . "namespace")) $home -}}
  {{- $isOwnKind := or (hasKey $.crds $resource) (has $resource $.values.retired) -}}
  {{- $isNamed := has (dict "resource" $resource "name" $name "atHome" $atHome "isCarried" true) $nameable -}}
  {{- if and $name (not $isNamed) (or $atHome $isOwnKind) (regexMatch "^[a-z0-9-]+\\.[a-z0-9.-]*$" $resource) -}}
    {{- $nameable = append $nameable (dict "resource" $resource "name" $name "atHome" $atHome "isCarried" false) -}}
  {{- end -}}
{{- end -}}
{{- $_ := set . "nameable" $nameable -}}
{{- end -}}

{{/* Takes hook, isUninstall and atHome. */}}
{{- define "crdlift.carriedRules" -}}
{{- range $isCarried := list true false -}}
{{- $names := dict -}}
{{- range $.hook.nameable -}}
  {{- if and (eq .atHome $.atHome) (eq .isCarried $isCarried) -}}
    {{- $_ := set $names .resource (append (get $names .resource | default list) .name) -}}
  {{- end -}}
{{- end -}}
{{- range $resource, $objects := $names }}
{{- $parts := splitn "." 2 $resource }}
- apiGroups: [{{ quote $parts._1 }}]
  resources: [{{ quote $parts._0 }}]
  resourceNames: {{ uniq $objects | toJson }}
  verbs: {{ ternary "[get, create, patch, delete]" "[get, patch, delete]" (and $isCarried (not $.isUninstall)) }}
{{- end -}}
{{- end -}}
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
