import type { Course } from "./course.js";
import type { Crd, CrdSpec } from "./crd.js";
import type { Self } from "./deployer.js";
import type { Finding } from "./finding.js";
import type { KubeObject, Metadata } from "./kube.js";
import type { Pattern } from "./path.js";
import type { CrdRecord, Shipper } from "./record.js";
import type { CarriedResource, ShippedCrd } from "./release.js";

/** How many there are, and the names of the first few. */
export interface Users {
  count: number;
  examples: string[];
}

/** What one pass over a CRD's objects found. It holds counts and examples, never all objects. */
export interface Survey {
  total: number;
  findings: Finding[];
  fieldsInUse: (Users & { path: Pattern })[];
  /** A digest of each shipped rule that some object fails already. */
  failing: string[];
  /** By version: the objects that another release's deployer sends at it. */
  versionsInUse: Map<string, Users>;
  /** By version: how many objects have managedFields that name it. */
  versionsNamed: Map<string, number>;
  /** How many objects change in `pre`; in `post`; and in `post` if they must keep both shapes. */
  changes: { copy: number; finish: number; bothShapes: number };
  changesStatus: boolean;
  /** The objects with a value that may go. The fingerprint changes with those values. */
  atRisk: { count: number; bytes: number; fingerprint: number };
}

export interface ObservedCrd {
  course: Course;
  survey?: Survey;
  /** Why the objects could not be read. */
  unreadable?: string;
  /** Whether the deadline came before they had all been read. */
  outOfTime?: boolean;
}

/** A CRD that this release owns and no longer ships. */
export interface DepartedCrd {
  metadata: Metadata;
  record: CrdRecord;
  others: Shipper[];
  /** The rest is absent when the rights to look are missing, or there was no need to. */
  live?: Crd;
  /** Absent too when they can't be listed. */
  objects?: { count: number; first: Metadata[] };
  forbidden?: boolean;
}

export interface ObjectReference {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
}

/** An entry in the list of what a release carries. */
export interface CarriedReference extends ObjectReference {
  plural: string;
  /** The manifest itself asked never to be deleted. */
  keep?: boolean;
}

export interface ObservedResource extends CarriedResource {
  /** Absent when nothing serves or ships its kind. */
  reference?: CarriedReference;
  live?: KubeObject;
  /** Whether the other release that deployed the live object is gone. */
  abandoned?: boolean;
}

export interface DepartedResource {
  reference: CarriedReference;
  live?: KubeObject;
  forbidden?: boolean;
}

export interface ObservedResources {
  shipped: ObservedResource[];
  departed: DepartedResource[];
  recorded: CarriedReference[];
}

export interface HelmRevision {
  number: number;
  status: string;
  /** Those of its objects that concern this run. */
  objects: (ObjectReference & { manifest?: KubeObject })[];
}

export interface Observed {
  /** By the API server's clock. */
  now: number;
  self: Self;
  /** The shipped CRDs that the cluster lacks. */
  absent: ShippedCrd[];
  present: ObservedCrd[];
  departed: DepartedCrd[];
  resources: ObservedResources;
  /** Oldest first. Empty when they were not needed, and absent when they can't be read. */
  revisions?: HelmRevision[];
  /** The names of other CRDs in the groups where this release claims new ones. */
  neighbours: Pick<CrdSpec, "group" | "names">[];
  findings: Finding[];
}
