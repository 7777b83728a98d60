/** As much of the built-in kinds as the doctor and the example operator read. */
import type { Condition, Metadata } from "../model/kube.js";

export type Taint = { key: string; value?: string; effect: string };
export type Toleration = { key?: string; operator?: string; value?: string; effect?: string };
export type Requirement = { key: string; operator: string; values?: string[] };
export type NodeSelectorTerm = { matchExpressions?: Requirement[]; matchFields?: Requirement[] };

export type Node = {
  metadata: Metadata;
  spec?: { taints?: Taint[] };
  status?: { capacity?: Record<string, string>; conditions?: Condition[] };
};

export type Container = { name: string; image?: string; resources?: { limits?: Record<string, string> } };

export type PodSpec = {
  restartPolicy?: string;
  serviceAccountName?: string;
  nodeName?: string;
  nodeSelector?: Record<string, string>;
  affinity?: {
    nodeAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: { nodeSelectorTerms: NodeSelectorTerm[] } };
  };
  tolerations?: Toleration[];
  initContainers?: Container[];
  containers: Container[];
};

export type Exit = { exitCode?: number; reason?: string; message?: string; finishedAt?: string };

export type ContainerStatus = {
  name: string;
  ready?: boolean;
  restartCount?: number;
  state?: { waiting?: { reason?: string; message?: string }; running?: { startedAt?: string }; terminated?: Exit };
  lastState?: { terminated?: Exit };
};

export type Pod = {
  metadata: Metadata;
  spec: PodSpec;
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    conditions?: Condition[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
};

export type DaemonSet = {
  metadata: Metadata;
  spec: { template: { spec: PodSpec } };
  status?: {
    observedGeneration?: number;
    desiredNumberScheduled?: number;
    currentNumberScheduled?: number;
    updatedNumberScheduled?: number;
    numberReady?: number;
  };
};

/** What the DaemonSet checks look at. */
export interface NodeWorkloads {
  daemonSets: readonly DaemonSet[];
  pods: readonly Pod[];
  /** Empty where nodes may not be read. */
  nodes: readonly Node[];
}
