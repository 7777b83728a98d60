import type { Resource } from "../../hooks/src/cluster/paths.js";
import type { Condition, Metadata } from "../../hooks/src/model/kube.js";
import type { Toleration } from "../../hooks/src/workloads/types.js";

export const GROUP = "gpu.crdlift.dev";
export const API_VERSION = `${GROUP}/v1`;

export const POLICIES: Resource = { group: GROUP, version: "v1", plural: "gpupolicies" };
export const POOLS: Resource = { group: GROUP, version: "v1", plural: "gpunodepools" };
export const DAEMON_SETS: Resource = { group: "apps", version: "v1", plural: "daemonsets" };
export const NODES: Resource = { group: "", version: "v1", plural: "nodes" };
export const PODS: Resource = { group: "", version: "v1", plural: "pods" };

/** On a policy or a pool: leaves it to the operator in that namespace. */
export const OPERATOR_LABEL = `${GROUP}/operator-namespace`;
/** On a DaemonSet and its pods: the UID of the policy or pool that they are for. */
export const OWNER_LABEL = `${GROUP}/owner`;

export interface Settings {
  migStrategy?: string;
  deviceListStrategy?: string;
  failOnInitError?: boolean;
}

interface Placement {
  nodeSelector?: Record<string, string>;
  tolerations?: Toleration[];
  settings?: Settings;
}

export interface Status {
  desiredNodes?: number;
  readyNodes?: number;
  conditions?: Condition[];
}

export interface GpuPolicy {
  kind: "GpuPolicy";
  metadata: Metadata;
  spec: Placement & {
    image: string;
    imagePullSecrets?: { name: string }[];
    runtimeClassName?: string;
    priorityClassName?: string;
  };
  status?: Status;
}

export interface GpuNodePool {
  kind: "GpuNodePool";
  metadata: Metadata;
  spec: Placement & { policy: string };
  status?: Status;
}

export type Owner = GpuPolicy | GpuNodePool;
