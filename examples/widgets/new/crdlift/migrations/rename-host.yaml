apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: rename-host
spec:
  crd: widgets.example.com
  steps:
    - move: {from: spec.host, to: spec.hostname}
