apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1beta2
  annotations:
    crdlift.dev/open: bounds-changed
spec:
  crd: localqueues.kueue.x-k8s.io
  steps:
    - move: {from: status.flavorUsage, to: status.flavorsUsage}
    - drop: {path: status.flavors}
