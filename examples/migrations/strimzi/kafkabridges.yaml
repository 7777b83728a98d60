apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1
  annotations:
    crdlift.dev/open: |
      required-added:spec
      cel-changed:spec.rack
      enum-changed:spec.template.pod.volumes[*].emptyDir.medium
      field-retyped:spec.template.pod.volumes[*].emptyDir.sizeLimit
spec:
  crd: kafkabridges.kafka.strimzi.io
  steps:
    - refuse:
        path: spec.authentication
        message: The type oauth is gone. Configure OAuth through the type custom first.
      when: self.type == 'oauth'
    - refuse:
        path: spec.enableMetrics
        message: Version v1 takes the metrics rules from a ConfigMap. Create one, and name it in spec.metricsConfig in place of this field.
      when: self && !has(parent.metricsConfig)
    - drop: {path: spec.enableMetrics}
    - drop: {path: spec.tracing}
      when: self.type == 'jaeger'
    - default: {path: spec.replicas, value: 1}
