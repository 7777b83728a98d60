apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "operator.clusterName" . }}
  labels:
    {{- include "operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [gpu.crdlift.dev]
    resources: [gpupolicies, gpunodepools]
    verbs: [list, watch]
  - apiGroups: [gpu.crdlift.dev]
    resources: [gpupolicies/status, gpunodepools/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
