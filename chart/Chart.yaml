apiVersion: v2
name: gpu-plugin-operator
description: A small operator that runs NVIDIA's device plugin on GPU nodes, and whose CRDs crdlift upgrades
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0"
keywords:
  - gpu
  - operator
dependencies:
  # With no repository, Helm takes it from charts/, where it is a link to hooks/chart.
  - name: crdlift
    version: 0.1.0
