# -- Run the hooks. When false, no CRD is written, and `crdlift/resources/` renders as ordinary manifests.
enabled: true

# -- After a change of storage version, how long to wait for writes that were under way. At least the API server's request time-out.
settle: 60s
# -- The time-out of each hook; `0s` is none. Keep it a minute below Helm's `--timeout`, which takes the hook's permissions away.
timeout: 4m
# -- Errors to turn into warnings, so that they do not stop the upgrade, each as `CODE` or `CODE=CRD`.
allow: []
# -- Findings that are to stop the upgrade although they are no errors, each a code, or `warning` for every warning. A rollback ignores them.
failOn: []
# -- The workloads whose rollout the post hook waits for, each as `[NAMESPACE/]KIND/NAME`. By default, the release's Deployments and StatefulSets.
waitFor: []
# -- Names of CRDs whose migrated fields are copied only after the rollout, because the old operator's webhook refuses them.
copyInPost: []
# -- Objects rewritten at once. 0 leaves the choice to crdlift.
concurrency: 0
# -- The most requests in a second. 0 leaves the choice to crdlift.
qps: 0
# -- Back up to this folder, mounted by `extraVolumes`, and not to Secrets.
backupDir: ""
# -- Where Helm keeps the release's revisions, if not in its namespace, as with Flux's `targetNamespace`. Let the hooks get and list Secrets there.
helmStorageNamespace: ""
# -- The format of the hooks' logs: `text`, `json` or `markdown`.
output: text
# -- Log every step and finding, where similar ones would be folded into one line.
verbose: false
# -- Show objects' strings in the hooks' logs, Events and Pod status. They may be tenants' secrets.
showValues: false
# -- The version by which releases are ordered. By default the chart's `appVersion`, else its `version`.
appVersion: ""
# -- On uninstall, also delete the CRDs that are empty and unshared.
deleteCrds: false
# -- What the chart no longer ships. A CRD's name lets the hook delete it, once it is empty. `CRD/VERSION` lets it stop serving that version, although it can't look for all its users.
retired: []
# -- Merge patches by CRD name, each a map or a YAML string. They are rendered as templates.
crdPatches: {}
# -- Fail at render time if the release would not fit Helm's Secret. Argo CD and Helm's SQL storage have no such limit.
sizeCheck: true

# -- Have Helm print the hooks' logs. `auto` does so only under Helm's own command, since Flux crashes on it.
printLogs: auto

# -- The Jobs' hook weight and sync wave. Their RBAC objects and ConfigMaps get this number minus one.
hookWeight: -100
# -- Keep a Job that succeeded, and so its log, until the next run or `ttlSecondsAfterFinished`.
keepJobs: false
# -- How long a finished Job stays, if nothing deletes it sooner.
ttlSecondsAfterFinished: 86400

doctor:
  # -- Run `crdlift doctor` on `helm test`, and after a failed Argo CD sync.
  enabled: true
  # -- Let the doctor and the post hook read nodes, CRDs and the like, outside the release's namespace.
  clusterRights: false

image:
  # -- The image's registry. `global.imageRegistry` wins over it.
  registry: docker.io
  # -- Any image with Node.js 20.19 or later as `node` on its PATH.
  repository: library/node
  # -- The image's tag.
  tag: 24-alpine
  # -- The image's digest, as `sha256:…`. A released chart pins the default image without it.
  digest: ""
  # -- The image's pull policy.
  pullPolicy: IfNotPresent
  # -- Set it if the image was built from crdlift's Dockerfile, to run the code in it, and leave the chart's copy out of the release.
  hasCode: false
# -- Pull secrets, as names or as `{name: …}`. Those in `global.imagePullSecrets` are added.
imagePullSecrets: []

serviceAccount:
  # -- Create the hooks' ServiceAccounts.
  create: true
  # -- The ServiceAccount's name. Required when `create` is false.
  name: ""
  # -- Annotations for the ServiceAccounts.
  annotations: {}
rbac:
  # -- Create the hooks' roles and bindings. Helm and Argo CD delete them after each hook.
  create: true
  # -- Keep the uninstall Job's ClusterRole and its binding as ordinary manifests. Argo CD 3.3.2 hangs on a cluster-scoped pre-delete hook.
  keepForUninstall: false
  # -- More rules for the ClusterRole, such as for a carried kind with an irregular plural.
  extraRules: []

# -- Labels for every object of the hooks.
labels: {}
# -- Annotations for every object of the hooks.
annotations: {}
# -- Labels for the pods. They win over the opt-out from Istio.
podLabels: {}
# -- Annotations for the pods. They win over the opt-outs from Istio and Linkerd.
podAnnotations: {}
# -- The pods' node selector.
# @default -- Linux nodes
nodeSelector:
  kubernetes.io/os: linux
# -- The pods' tolerations.
tolerations: []
# -- The pods' affinity.
affinity: {}
# -- The pods' priority class.
priorityClassName: ""
# -- Use the node's network, and tolerate nodes that have no pod network yet: for the first install of a CNI.
hostNetwork: false
networkPolicy:
  # -- Let the pods reach the API server from a namespace that denies egress by default.
  enabled: false
  # -- The policy's egress rules.
  # @default -- TCP 443, 6443 and 8443, to any address
  egress:
    - ports:
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 6443}
        - {protocol: TCP, port: 8443}
# -- The pods' security context. User and group are 65532 unless set here, or chosen by OpenShift.
# @default -- passes Pod Security `restricted`
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
# -- The container's security context.
# @default -- passes Pod Security `restricted`
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop:
      - ALL
# -- The container's requests and limits.
# @default -- 100m and 128Mi, up to 2 CPUs and 1Gi
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    cpu: "2"
    memory: 1Gi
# -- More environment variables.
extraEnv: []
# -- More arguments for `crdlift upgrade`.
extraArgs: []
# -- More volumes.
extraVolumes: []
# -- More volume mounts.
extraVolumeMounts: []
