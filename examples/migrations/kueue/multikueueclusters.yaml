apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1beta2
  annotations:
    crdlift.dev/open: bounds-changed
spec:
  crd: multikueueclusters.kueue.x-k8s.io
  steps:
    - move: {from: spec.kubeConfig, to: spec.clusterSource.kubeConfig}
    - move: {from: spec.clusterProfileRef, to: spec.clusterSource.clusterProfileRef}
