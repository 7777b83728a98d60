# For the folders that `crdlift inject --release gpu --namespace gpu --out deploy` writes.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: gpu-pre
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./deploy/pre
  wait: true
  timeout: 10m
  interval: 1h
  prune: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: gpu
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./deploy/main
  dependsOn: [{name: gpu-pre}]
  interval: 1h
  prune: true
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: gpu-post
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./deploy/post
  dependsOn: [{name: gpu}]
  wait: true
  timeout: 10m
  interval: 1h
  prune: true
