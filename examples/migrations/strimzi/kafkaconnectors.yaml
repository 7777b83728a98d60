apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1
  annotations:
    crdlift.dev/open: required-added:spec
spec:
  crd: kafkaconnectors.kafka.strimzi.io
  steps:
    - move:
        from: spec.pause
        to: spec.state
        value: "self ? optional.of('paused') : optional.none()"
        back: self == 'paused'
        onConflict: keepNew
