{{/* The Jobs' identities. */}}
{{- define "crdlift.rights" -}}
{{- $events := include "crdlift.upgradeEvents" . -}}
{{- include "crdlift.nameable" . -}}
{{- $upgrade := dict "hook" . "isUninstall" false -}}
{{- $rules := include "crdlift.namespaceRules" $upgrade -}}
{{- $clusterRules := include "crdlift.clusterRules" $upgrade -}}
{{- $uninstall := dict "hook" . "isUninstall" true "suffix" "-uninstall" "events" "pre-delete" -}}
{{- $_ := set $uninstall "rules" (include "crdlift.namespaceRules" $uninstall) -}}
{{- $_ = set $uninstall "clusterRules" (include "crdlift.clusterRules" $uninstall) -}}
{{- /* Where the user binds the roles, they are bound to one ServiceAccount. */ -}}
{{- if not .values.rbac.create }}{{ $events = print $events ",pre-delete" }}{{ end -}}

{{- if .values.doctor.clusterRights }}{{ $clusterRules = print $clusterRules (include "crdlift.doctorClusterRules" .) }}{{ end -}}
{{- $clusterRules = print $clusterRules (include "crdlift.keepRules" .) -}}
{{- include "crdlift.identity" (dict "hook" . "suffix" "" "events" $events "rules" $rules "clusterRules" $clusterRules) -}}
{{- if .values.rbac.create }}{{ include "crdlift.identity" $uninstall }}{{ end -}}
{{- end -}}

{{/* The identity of the Job that only keeps Helm from deleting CRDs. */}}
{{- define "crdlift.keepRights" -}}
{{- $rules := "- {apiGroups: [\"\"], resources: [secrets, configmaps], verbs: [get, list]}" -}}
{{- $list := "- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}" -}}
{{- include "crdlift.identity" (dict "hook" . "suffix" "" "events" "pre-upgrade" "rules" $rules "clusterRules" (print $list (include "crdlift.keepRules" .))) -}}
{{- end -}}

{{/* To annotate a CRD that values have turned off, before Helm would delete it. */}}
{{- define "crdlift.keepRules" -}}
{{- $off := list -}}
{{- range concat .optionalCrds (ternary list (include "crdlift.retiredCrds" . | fromJsonArray) (hasKey . "crds")) -}}
  {{- if not (hasKey ($.crds | default dict) .) }}{{ $off = append $off . }}{{ end -}}
{{- end -}}
{{- with $off }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: {{ toJson . }}
  verbs: [get, patch]
{{- end }}
{{- end -}}

{{/* Takes hook and suffix. */}}
{{- define "crdlift.serviceAccountName" -}}
{{- $account := .hook.values.serviceAccount -}}
{{- if $account.create -}}
  {{- print ($account.name | default .hook.name) .suffix -}}
{{- else -}}
  {{- required "crdlift: with crdlift.serviceAccount.create=false, set crdlift.serviceAccount.name." $account.name -}}
{{- end -}}
{{- end -}}

{{/* A ServiceAccount with its roles and bindings. Takes hook, suffix, events, rules and clusterRules. */}}
{{- define "crdlift.identity" -}}
{{- $values := .hook.values -}}
{{- $account := include "crdlift.serviceAccountName" . -}}
{{- if $values.serviceAccount.create -}}
  {{- include "crdlift.head" (dict "hook" .hook "apiVersion" "v1" "kind" "ServiceAccount" "name" $account "events" .events "annotations" $values.serviceAccount.annotations) -}}
{{- end -}}

{{- $roles := dict "Role" .rules "ClusterRole" .clusterRules -}}
{{- range $kind, $rules := ternary $roles dict $values.rbac.create -}}
{{- if $rules -}}
{{- $clusterWide := eq $kind "ClusterRole" -}}
{{- /* Helm orders hooks of one weight by name, then by kind: so a role comes before the binding of its name. */ -}}
{{- $name := print (ternary $.hook.clusterName $.hook.name $clusterWide) $.suffix -}}
{{- $head := dict "hook" $.hook "apiVersion" "rbac.authorization.k8s.io/v1" "name" $name "events" $.events "clusterWide" $clusterWide -}}
{{- if and $clusterWide (eq $.events "pre-delete") $values.rbac.keepForUninstall }}{{ $_ := set $head "isTracked" true }}{{ end -}}
{{- include "crdlift.head" (set $head "kind" $kind) }}
rules:
  {{- trim $rules | nindent 2 }}
{{- include "crdlift.head" (set $head "kind" (print $kind "Binding")) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $account }}
    namespace: {{ quote $.hook.root.Release.Namespace }}
{{- end -}}
{{- end -}}
{{- end -}}
