apiVersion: v2
name: crdlift
description: Hooks that check, apply, migrate and prune a chart's CRDs on every install, upgrade and rollback
type: library
version: 0.1.0
keywords:
  - crd
  - migration
  - upgrade
annotations:
  # The templates find this chart's files and values by it, under any alias.
  crdlift.dev/library: "true"
