policy:
  # -- The GpuPolicy's name. By default `RELEASE.NAMESPACE`, since it is cluster-wide.
  name: ""
  image:
    # -- The device plugin's registry. `global.imageRegistry` wins over it.
    registry: nvcr.io
    # -- The device plugin's repository.
    repository: nvidia/k8s-device-plugin
    # -- The device plugin's tag.
    tag: v0.17.4
    # -- The device plugin's digest, as `sha256:…`.
    digest: ""
  # -- Labels that a GPU node must also have. Nodes with no GPU are never selected.
  nodeSelector: {}
  # -- Taints that the device plugin tolerates.
  # @default -- `nvidia.com/gpu`
  tolerations:
    - key: nvidia.com/gpu
      operator: Exists
      effect: NoSchedule
  # -- The RuntimeClass of NVIDIA's container runtime, where it is not the default one.
  runtimeClassName: ""
  # -- The device plugin's PriorityClass. By default `system-node-critical`, which some clusters allow only under a quota.
  priorityClassName: ""
  settings:
    # -- How Multi-Instance GPUs are advertised: `none`, `single` or `mixed`.
    migStrategy: none
    # -- How the runtime is told of a pod's GPUs: `envvar` or `volume-mounts`.
    deviceListStrategy: envvar
    # -- Exit when no GPU can be opened, so that the policy's conditions say so.
    failOnInitError: true

# -- GpuNodePools by name, each with a `nodeSelector`, and optionally `tolerations` and `settings`. `null` removes one.
# @default -- `mig`, for nodes labelled `nvidia.com/mig.capable=true`
pools:
  mig:
    nodeSelector:
      nvidia.com/mig.capable: "true"
    settings:
      migStrategy: single

operator:
  # -- Replicas. One leads, and the others stand by.
  replicas: 1
  image:
    # -- The operator's registry. `global.imageRegistry` wins over it.
    registry: docker.io
    # -- Any image with Node.js 20.19 or later. The operator's code is in the chart.
    repository: library/node
    # -- The operator's tag.
    tag: 24-alpine
    # -- The operator's digest, as `sha256:…`.
    digest: ""
    # -- The operator's pull policy.
    pullPolicy: IfNotPresent
  # -- The operator's requests and limits.
  # @default -- 20m and 96Mi, up to 1 CPU and 512Mi
  resources:
    requests:
      cpu: 20m
      memory: 96Mi
    limits:
      cpu: "1"
      memory: 512Mi
  # -- The operator's node selector.
  # @default -- Linux nodes
  nodeSelector:
    kubernetes.io/os: linux
  # -- The operator's tolerations.
  tolerations: []
  # -- The operator's affinity.
  affinity: {}
  # -- The operator's priority class.
  priorityClassName: ""
  # -- Labels for the operator's pods.
  podLabels: {}
  # -- Annotations for the operator's pods.
  podAnnotations: {}

global:
  # -- One registry for every image, the hooks' too.
  imageRegistry: ""
  # -- Pull secrets for every pod, as names or as `{name: …}`.
  imagePullSecrets: []

# -- The hooks' settings: see [the library chart](../hooks/chart/README.md).
crdlift: {}
