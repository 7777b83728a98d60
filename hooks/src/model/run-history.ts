import type { CrdVersion } from "./crd.js";

/** What one run has done and learnt, which the cluster doesn't show. Each plan after the first is made with it. */
export interface RunHistory {
  /** The keys of the steps that are not to be tried again. */
  tried: Set<string>;
  /** When the operator was seen to have rolled out, by the API server's clock. */
  rolledOutAt?: number;
  /** The StatefulSets that leave old pods for their owner to replace. */
  held: Set<string>;
  /** The CRDs that this run has seen in the cluster. */
  seen: Set<string>;
  /** The digests of the merged specs whose CEL rules the server has refused. */
  celRefused: Set<string>;
  /** By CRD: why admission denies writes to it. */
  denied: Map<string, string>;
  /** By CRD: removed versions in which objects turned out to be stored. */
  stillStored: Map<string, CrdVersion[]>;
  /** Fingerprints of the objects whose moves this run has finished, with their values at the new paths. */
  moved: Set<number>;
}

export function newHistory(): RunHistory {
  return {
    tried: new Set(),
    held: new Set(),
    seen: new Set(),
    celRefused: new Set(),
    denied: new Map(),
    stillStored: new Map(),
    moved: new Set(),
  };
}
