import type { DaemonSet, NodeSelectorTerm } from "../../hooks/src/workloads/types.js";
import { API_VERSION, OWNER_LABEL, type GpuPolicy, type Owner } from "./api.js";

const SOCKETS = "/var/lib/kubelet/device-plugins";

/** The device plugin for a policy, or for a pool, whose tolerations add to its policy's and whose settings win. */
export function daemonSetFor(owner: Owner, policy: GpuPolicy, terms: NodeSelectorTerm[], namespace: string): DaemonSet {
  const { name, uid = "" } = owner.metadata;
  const selector = { [OWNER_LABEL]: uid };
  const labels = { ...selector, "app.kubernetes.io/name": "nvidia-device-plugin" };
  const pod = {
    nodeSelector: owner.spec.nodeSelector,
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: terms } } },
    tolerations: [...new Set([policy, owner])].flatMap(({ spec }) => spec.tolerations ?? []),
    imagePullSecrets: policy.spec.imagePullSecrets,
    runtimeClassName: policy.spec.runtimeClassName,
    priorityClassName: policy.spec.priorityClassName ?? "system-node-critical",
    automountServiceAccountToken: false,
    containers: [containerFor(owner, policy)],
    volumes: [{ name: "sockets", hostPath: { path: SOCKETS } }],
  };
  const daemonSet = {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: {
      // A selector can't change, so an owner that is made again gets a new DaemonSet.
      name: `${name.slice(0, 40).replaceAll(".", "-")}-plugin-${uid.slice(0, 5)}`,
      namespace,
      labels,
      ownerReferences: [{ apiVersion: API_VERSION, kind: owner.kind, name, uid, controller: true }],
    },
    spec: { selector: { matchLabels: selector }, template: { metadata: { labels }, spec: pod } },
  };
  return daemonSet;
}

function containerFor(owner: Owner, policy: GpuPolicy): { name: string } & Record<string, unknown> {
  const settings = { ...policy.spec.settings, ...owner.spec.settings };
  const env = {
    MIG_STRATEGY: settings.migStrategy,
    DEVICE_LIST_STRATEGY: settings.deviceListStrategy,
    FAIL_ON_INIT_ERROR: settings.failOnInitError,
  };
  // Reading MIG devices takes SYS_ADMIN and this variable.
  const mig = (settings.migStrategy ?? "none") !== "none";
  // NVIDIA's chart also gives it to a plugin that passes devices as mounts.
  const needsSysAdmin = mig || settings.deviceListStrategy === "volume-mounts";
  return {
    name: "device-plugin",
    image: policy.spec.image,
    env: Object.entries({ ...env, NVIDIA_MIG_MONITOR_DEVICES: mig ? "all" : undefined })
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => ({ name, value: String(value) })),
    securityContext: needsSysAdmin
      ? { capabilities: { add: ["SYS_ADMIN"] } }
      : { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
    resources: { requests: { cpu: "10m", memory: "64Mi" } },
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: [{ name: "sockets", mountPath: SOCKETS }],
  };
}
