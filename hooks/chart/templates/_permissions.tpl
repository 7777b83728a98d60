{{/* docs/administrators/permissions.md says what each permission is for. These take hook and isUninstall. */}}
{{- define "crdlift.clusterRules" }}
{{- $values := .hook.values }}
{{- $retired := include "crdlift.retiredCrds" .hook | fromJsonArray }}
{{- $crds := concat (keys .hook.crds) $retired | uniq | sortAlpha }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list]
{{- /* A rule with no names would cover every CRD. */}}
{{- with $crds }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: {{ toJson . }}
  verbs: {{ ternary "[get, patch]" "[get, create, patch]" $.isUninstall }}
{{- if not $.isUninstall }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions/status]
  resourceNames: {{ toJson . }}
  verbs: [patch]
{{- end }}
{{- end }}
{{- /* Deleting a CRD deletes its objects, so only a value that asks for it grants that. */}}
{{- with ternary (ternary $crds list $values.deleteCrds) $retired .isUninstall }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: {{ toJson . }}
  verbs: [delete]
{{- end }}
{{- range $crds }}
{{- $name := splitn "." 2 . }}
{{- $isWritten := and (not $.isUninstall) (hasKey $.hook.crds .) }}
- apiGroups: [{{ quote $name._1 }}]
  resources: [{{ quote $name._0 }}]
  verbs: {{ ternary "[get, list, patch]" "[get, list]" $isWritten }}
{{- if $isWritten }}
- apiGroups: [{{ quote $name._1 }}]
  resources: [{{ printf "%s/status" $name._0 | quote }}]
  verbs: [patch]
{{- end }}
{{- end }}
{{- include "crdlift.carriedRules" (merge (dict "atHome" false) .) }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- if not .isUninstall }}
- apiGroups: [apps]
  resources: [deployments, statefulsets]
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations, mutatingadmissionpolicies, validatingadmissionpolicies]
  verbs: [list]
{{- end }}
{{- with $values.rbac.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "crdlift.namespaceRules" }}
{{- $hook := .hook }}
- apiGroups: [""]
  resources: [secrets]
  verbs: {{ ternary "[get, list]" "[get, list, create, update, delete]" (ne ($hook.values.backupDir | default "") "") }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, create]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ include "crdlift.ownName" (list $hook "record") | quote }}]
  verbs: [update, delete]
{{- with and .isUninstall (include "crdlift.codeNames" $hook | fromJsonArray) }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: {{ toJson . }}
  verbs: [delete]
{{- end }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "crdlift.ownName" (list $hook "lock") | quote }}]
  verbs: [get, update, delete]
{{- include "crdlift.carriedRules" (merge (dict "atHome" true) .) }}
{{- if .isUninstall }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list]
{{- else }}
{{- if $hook.carried }}
- apiGroups: [authorization.k8s.io]
  resources: [localsubjectaccessreviews]
  verbs: [create]
{{- end }}
{{- include "crdlift.workloadRules" . }}
{{- end }}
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

{{/* The entries of crdlift.retired that name a whole CRD, and not one of its versions. */}}
{{- define "crdlift.retiredCrds" -}}
{{- $names := list -}}
{{- range .values.retired }}{{ if not (contains "/" .) }}{{ $names = append $names . }}{{ end }}{{ end -}}
{{- toJson $names -}}
{{- end -}}

{{/* Takes a list of the hook and a kind. The name that ownName in hooks/src/run/context.ts gives. */}}
{{- define "crdlift.ownName" -}}
{{- $hook := first . -}}
{{- $release := $hook.root.Release -}}
{{- $id := list $release.Namespace $release.Name ($hook.scope | default nil) | toJson | sha256sum | trunc 8 -}}
crdlift-{{ last . }}-{{ trunc 30 $release.Name | replace "." "-" }}-{{ $id }}
{{- end -}}

{{- define "crdlift.codeNames" -}}
{{- $names := list -}}
{{- range .payload }}{{ if eq .group "code" }}{{ $names = append $names .name }}{{ end }}{{ end -}}
{{- toJson $names -}}
{{- end -}}
