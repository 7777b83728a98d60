# A KafkaMirrorMaker can't be converted. This is here so that `crdlift convert` says so.
apiVersion: crdlift.dev/v1
kind: Migration
metadata: {name: mirror-maker-1}
spec:
  crd: kafkamirrormaker2s.kafka.strimzi.io
  renamedFrom: {kind: KafkaMirrorMaker}
  steps:
    - refuse:
        path: spec.consumer
        message: MirrorMaker 1 is gone, and its offsets do not carry over. Replace it with a KafkaMirrorMaker2 by hand.
