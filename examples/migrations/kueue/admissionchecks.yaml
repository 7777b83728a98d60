apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1beta2
  annotations:
    crdlift.dev/open: bounds-changed
spec:
  crd: admissionchecks.kueue.x-k8s.io
  steps:
    - drop: {path: spec.retryDelayMinutes}
