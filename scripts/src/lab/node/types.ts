import type { V1Container, V1ObjectMeta, V1PodSpec } from "@kubernetes/client-node";

export type Metadata = Pick<V1ObjectMeta, "labels" | "annotations" | "deletionGracePeriodSeconds"> & {
  name: string;
  namespace: string;
  uid: string;
  resourceVersion: string;
  deletionTimestamp?: string;
};

export interface Pod {
  metadata: Metadata;
  spec: V1PodSpec;
  status?: { phase?: string };
}

export type Container = V1Container;

export interface Termination {
  exitCode: number;
  reason: string;
  message?: string;
  startedAt: string;
  finishedAt: string;
}

export type ContainerState =
  { waiting: { reason: string; message?: string } } | { running: { startedAt: string } } | { terminated: Termination };

export const now = (): string => new Date().toISOString().replace(/\.\d+Z$/, "Z");
