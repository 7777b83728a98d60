apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpunodepools.gpu.crdlift.dev
spec:
  group: gpu.crdlift.dev
  scope: Cluster
  names:
    kind: GpuNodePool
    listKind: GpuNodePoolList
    plural: gpunodepools
    singular: gpunodepool
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Nodes
          type: integer
          jsonPath: .status.readyNodes
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          description: Takes some GPU nodes from the policies, and gives them settings of their own.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [policy, nodeSelector]
              properties:
                policy:
                  description: The GpuPolicy that supplies the image, and whatever this pool does not set.
                  type: string
                  minLength: 1
                nodeSelector:
                  description: Labels that a GPU node must have to be in this pool.
                  type: object
                  minProperties: 1
                  additionalProperties:
                    type: string
                tolerations:
                  description: Taints that the device plugin tolerates here, beside the policy's.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                      operator:
                        type: string
                        enum: [Exists, Equal]
                      value:
                        type: string
                      effect:
                        type: string
                        enum: [NoSchedule, PreferNoSchedule, NoExecute]
                      tolerationSeconds:
                        type: integer
                        format: int64
                settings:
                  description: Settings that win over the policy's.
                  type: object
                  properties:
                    migStrategy:
                      description: How Multi-Instance GPUs are advertised.
                      type: string
                      enum: [none, single, mixed]
                    deviceListStrategy:
                      description: How the container runtime is told of a pod's GPUs.
                      type: string
                      enum: [envvar, volume-mounts]
                    failOnInitError:
                      description: Exit when no GPU can be opened, and do not idle.
                      type: boolean
            status:
              type: object
              properties:
                desiredNodes:
                  description: How many nodes should run the device plugin.
                  type: integer
                readyNodes:
                  description: How many do.
                  type: integer
                conditions:
                  description: Reconciled, once the operator has acted; Ready, once the plugin runs wherever it should.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type:
                        type: string
                      status:
                        type: string
                        enum: ["True", "False", Unknown]
                      reason:
                        type: string
                      message:
                        type: string
                      observedGeneration:
                        type: integer
                        format: int64
                      lastTransitionTime:
                        type: string
                        format: date-time
