import type { AdmissionController } from "./admission.js";
import type { CarriedReference, ObjectReference } from "./carried.js";
import type { Crd, CrdSpec } from "./crd.js";
import type { Self } from "./deployer.js";
import type { Finding } from "./finding.js";
import type { KubeObject, Metadata } from "./kube.js";
import type { Reading } from "./reading.js";
import type { CrdRecord, Owner } from "./record.js";
import type { CarriedResource, ShippedCrd } from "./release.js";
import type { Workload } from "./settings.js";

/** A shipped CRD, and what the cluster has under its name. Specs are normalised. */
export interface ObservedCrd {
  shipped: ShippedCrd;
  live?: Crd;
  /** The other owners that still exist. */
  others: Owner[];
  /** From the backup: the spec from before this upgrade, where another writer has replaced crdlift's since. */
  earlier?: CrdSpec;
  /** At each served version, where a webhook converts them. */
  readings: Reading[];
}

/** What a look for the users of a version has found. */
export interface VersionUse {
  /** Each in words. */
  users: string[];
  /** Where crdlift could not look, each in words. */
  unseen: string[];
}

/** A CRD that this release owns and no longer ships. */
export interface DepartedCrd {
  metadata: Metadata;
  record: CrdRecord;
  others: Owner[];
  /** The rest is absent when the permission to look is missing. */
  live?: Crd;
  /** Absent too when they can't be listed. */
  objects?: { count: number; first: Metadata[] };
  forbidden?: boolean;
}

export interface ObservedResource extends CarriedResource {
  /** Absent when nothing serves or ships its kind. */
  reference?: CarriedReference;
  live?: KubeObject;
  /** Whether every other release that deployed the live object is gone. */
  abandoned?: boolean;
}

export interface DepartedResource {
  reference: CarriedReference;
  live?: KubeObject;
  forbidden?: boolean;
  /** It may be read, but not deleted: a hook's role names only what its own revision knows of. */
  isUndeletable?: boolean;
}

export interface ObservedResources {
  shipped: ObservedResource[];
  departed: DepartedResource[];
  inventory: CarriedReference[];
}

export interface HelmRevision {
  number: number;
  status: string;
  /** Those of its objects that concern this run. */
  objects: (ObjectReference & { manifest?: KubeObject })[];
}

export interface ObservedWorkload extends Workload {
  namespace: string;
  /** Whether a manifest or a flag names it, so that its absence is a rollout that has yet to come. */
  isExpected: boolean;
  /** The CRDs of carried resources that its ServiceAccount may watch. */
  operates?: string[];
}

/** The facts, other than the shipped CRDs and their objects, that a plan is made from. */
export interface Observed {
  /** By the API server's clock. */
  now: number;
  self: Self;
  departed: DepartedCrd[];
  resources: ObservedResources;
  /** Oldest first. Empty when there are none or they were not needed, and absent when they can't be seen. */
  revisions?: HelmRevision[];
  /** The release is going, and so will send nothing again. */
  isUninstall?: boolean;
  /** The operator's workloads. Absent when nothing needed them, or they may not be listed. */
  workloads?: ObservedWorkload[];
  /** By `CRD/VERSION`, for each version that the release drops. */
  versionUses: ReadonlyMap<string, VersionUse>;
  /** In the previous chart and in the cluster, but neither shipped nor recorded. */
  leftBehind: { name: string; objects: DepartedCrd["objects"] }[];
  admission: AdmissionController[];
  /** Of those that hold objects to be written, or are to get one. */
  missingNamespaces: string[];
  /** The names of the CRDs in the groups where this release claims new ones. */
  neighbours: Pick<CrdSpec, "group" | "names">[];
  findings: Finding[];
}
