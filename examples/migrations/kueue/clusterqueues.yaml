apiVersion: crdlift.dev/v1
kind: Migration
metadata:
  name: v1beta2
  annotations:
    crdlift.dev/open: |
      bounds-changed
      list-type-changed
      enum-changed:spec.admissionScope.admissionMode
      required-added:spec.admissionChecksStrategy.admissionChecks
spec:
  crd: clusterqueues.kueue.x-k8s.io
  steps:
    - move: {from: spec.cohort, to: spec.cohortName}
    - move: {from: "spec.admissionChecks[*]", to: "spec.admissionChecksStrategy.admissionChecks[*].name"}
    - map: {path: spec.flavorFungibility.whenCanBorrow, values: {Borrow: MayStopSearch}}
    - map: {path: spec.flavorFungibility.whenCanPreempt, values: {Preempt: MayStopSearch}}
    - drop: {path: status.pendingWorkloadsStatus}
    - drop: {path: status.fairSharing.admissionFairSharingStatus}
