import type { CrdVersion } from "./crd.js";
import { stepKey } from "./step.js";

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
  /** The digests of the fences that the server has refused, and of the merged specs whose other CEL rules it has. */
  celRefused: Set<string>;
  /** By CRD: why admission denies writes to it. */
  denied: Map<string, string>;
  /** The CRDs that admission doesn't let go back to an older copy. */
  mayNotReturn: Set<string>;
  /** By CRD: removed versions in which objects turned out to be stored. */
  stillStored: Map<string, CrdVersion[]>;
  /** The CRDs whose objects this run has stored with the defaults that they read as. */
  pinned: Set<string>;
  /** A fingerprint of the new fields of each object that this run has taken the old ones from. */
  finished: Set<number>;
}

export function newHistory(): RunHistory {
  return {
    tried: new Set(),
    held: new Set(),
    seen: new Set(),
    celRefused: new Set(),
    denied: new Map(),
    mayNotReturn: new Set(),
    stillStored: new Map(),
    pinned: new Set(),
    finished: new Set(),
  };
}

export function hasTried({ tried }: RunHistory, action: string, subject = ""): boolean {
  return tried.has(stepKey({ action, object: subject }));
}
