/** What `crdlift status` reports. schemas/status.schema.json describes each key. */

export interface Owner {
  /** Whose mark on the CRD says so. */
  tool: "crdlift" | "Helm" | "Argo CD" | "Flux" | "OLM";
  namespace?: string;
  release?: string;
  chart?: string;
  appVersion?: string;
  /** Why it no longer ships the CRD. Only what was read sets this. */
  former?: string;
}

export interface Objects {
  count: number;
  /** The first few. */
  names: string[];
}

export type Kept = ({ field: string; objects?: Objects } | { version: string }) & { for: string[] };

export type State =
  | "final"
  | "kept"
  | "bridge"
  | "overwritten"
  | "unrecorded"
  | "unreadable"
  | "terminating"
  | "not-established"
  | "missing";

export interface Comparison {
  position: "behind" | "same" | "ahead";
  reason: string;
}

export interface CrdStatus {
  name: string;
  state: State;
  /** The field manager that has replaced the spec which crdlift wrote. */
  overwrittenBy?: string;
  /** For a bridge: when its upgrade began. */
  since?: string;
  owners: Owner[];
  crdVersion?: string;
  /** Of its versions and their schemas: equal on clusters that have the same copy. */
  digest?: string;
  served: string[];
  storage?: string;
  stored: string[];
  /** Absent where they can't be counted. */
  objects?: number;
  uncounted?: string;
  /** The served versions at which they can't be read, with the server's error. */
  unreadable?: { version: string; error: string }[];
  kept: Kept[];
  /** Its migrations go on after the upgrade, since objects can still get the old shape. */
  migrating?: true;
  /** Fields that some versions have and others lack or type otherwise, with no webhook to convert them. */
  unconverted?: string[];
  /** The evidence that nobody ships it. */
  unshipped?: string;
  position?: Comparison["position"];
  positionReason?: string;
  next?: string;
}

export interface ClusterStatus {
  context: string;
  crds: CrdStatus[];
  /** Why it could not be read. */
  error?: { code: string; message: string };
}

/** Which CRDs are asked about. */
export interface Selection {
  release?: string;
  namespace?: string;
}
