# What `crdlift plan --read-only` and `crdlift status` read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: crdlift-read-only
rules:
  # Name the API groups of your charts' CRDs, and of the resources that they carry. A wildcard would take in Secrets.
  - apiGroups: [gpu.crdlift.dev]
    resources: ["*"]
    verbs: [get, list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list]
  # To find the release, its other owners and its carried resources.
  - apiGroups: [""]
    resources: [namespaces, configmaps]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  # To name the rollout.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list]
  # To say which writes admission may change.
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      - mutatingadmissionpolicies
      - validatingadmissionpolicies
    verbs: [list]
  # To see whether a dropped version is watched.
  - nonResourceURLs: [/metrics]
    verbs: [get]
