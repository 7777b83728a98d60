# What `crdlift plan --read-only` and `crdlift status` read. docs/administrators/fleet.md says what each rule is for.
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
  - apiGroups: [""]
    resources: [namespaces, configmaps]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      - mutatingadmissionpolicies
      - validatingadmissionpolicies
    verbs: [list]
  - nonResourceURLs: [/metrics]
    verbs: [get]
