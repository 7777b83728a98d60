apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1
  annotations:
    crdlift.dev/open: required-added:spec
spec:
  crd: kafkausers.kafka.strimzi.io
  steps:
    # Where an ACL has both, its list counts.
    - move: {from: "spec.authorization.acls[*].operation", to: "spec.authorization.acls[*].operations[0]", onConflict: keepOld}
      when: size(parent.?operations.orValue([])) == 0
    - drop: {path: "spec.authorization.acls[*].operation"}
    - refuse:
        path: spec.authorization.acls[*]
        message: List the operations that this ACL is for.
      when: "!has(self.operations)"
