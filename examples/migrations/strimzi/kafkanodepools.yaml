apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1
  annotations:
    crdlift.dev/open: |
      required-added:spec
      enum-changed:spec.template.pod.volumes[*].emptyDir.medium
      field-retyped:spec.template.pod.volumes[*].emptyDir.sizeLimit
spec:
  crd: kafkanodepools.kafka.strimzi.io
  steps:
    - drop: {path: spec.storage.overrides}
    - drop: {path: "spec.storage.volumes[*].overrides"}
