# See docs/deploying/flux.md, and docs/reference/tested.md for how far this has been tested.
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: platform
  namespace: gpu
spec:
  type: oci
  url: oci://registry.example.com/charts
  interval: 1h
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: gpu
  namespace: gpu
spec:
  interval: 30m
  # Above crdlift.timeout, which is 4m.
  timeout: 5m
  chart:
    spec:
      chart: gpu-plugin-operator
      version: 0.1.x
      sourceRef:
        kind: HelmRepository
        name: platform
  # Where a chart still has a crds/ folder, the hooks apply it.
  install:
    crds: Skip
    strategy:
      name: RetryOnFailure
      retryInterval: 5m
  upgrade:
    crds: Skip
    # A refusal changes nothing, and passes once its cause is fixed. Read it with:
    #   kubectl logs job/gpu-crdlift-pre -n gpu
    strategy:
      name: RetryOnFailure
      retryInterval: 5m
