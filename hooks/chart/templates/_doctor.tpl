{{/*
`crdlift doctor`, for `helm test` and after a failed Argo CD sync, under an identity that can only read.
It is a bare Pod because Argo CD puts a Pod's termination message in the Application's status, and never a Job's.
*/}}
{{- define "crdlift.doctor" -}}
{{- $account := dict "hook" . "suffix" "-doctor" "events" "test" "rules" (include "crdlift.doctorRules" .) -}}
{{- if .values.doctor.clusterRights }}{{ $_ := set $account "clusterRules" (include "crdlift.doctorClusterRules" .) }}{{ end -}}
{{- include "crdlift.identity" $account -}}

{{- $args := list "doctor" (print "--release=" .root.Release.Name) (print "--namespace=" .root.Release.Namespace) -}}
{{- $pod := dict "hook" . "suffix" "doctor" "account" $account "args" $args "groups" (list "code") -}}
{{- $head := dict "hook" . "apiVersion" "v1" "kind" "Pod" "name" (include "crdlift.jobName" $pod) "events" "test" "runs" true -}}
{{- $_ := set $head "labels" (include "crdlift.podLabels" $pod) -}}
{{- $_ = set $head "annotations" (include "crdlift.podAnnotations" $pod | fromYaml) -}}
{{- include "crdlift.head" $head }}
spec:
  {{- include "crdlift.deadline" $pod | nindent 2 }}
  {{- include "crdlift.podSpec" $pod | nindent 2 }}
{{- end -}}

{{- define "crdlift.doctorRules" }}
{{- include "crdlift.workloadRules" . }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list]
- apiGroups: [""]
  resources: [namespaces, services]
  verbs: [get]
- apiGroups: [authorization.k8s.io]
  resources: [localsubjectaccessreviews]
  verbs: [create]
{{- end -}}

{{- define "crdlift.doctorClusterRules" }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list]
- apiGroups: [operators.coreos.com]
  resources: [catalogsources, clusterserviceversions, installplans, subscriptions]
  verbs: [get, list]
- apiGroups: [olm.operatorframework.io]
  resources: [clustercatalogs, clusterextensions]
  verbs: [list]
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  verbs: [list]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list]
{{- range keys .crds | sortAlpha }}
{{- $name := splitn "." 2 . }}
- apiGroups: [{{ quote $name._1 }}]
  resources: [{{ quote $name._0 }}]
  verbs: [list]
{{- end }}
{{- end -}}
