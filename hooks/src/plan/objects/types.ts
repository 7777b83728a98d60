import type { Finding } from "../../model/finding.js";
import type { KubeObject } from "../../model/kube.js";
import type { MigrationMode } from "../../model/migration.js";
import type { Pattern } from "../../model/path.js";
import type { Users } from "../../model/users.js";
import type { CrdUpgrade, NewCrd } from "../assess/types.js";

/** The objects that use something, and the first few of the deployers that send it. */
export type Usage = Users & { deployers: string[] };

/** What one pass over a CRD's objects found. It holds counts and examples, never all objects. */
export interface ObjectScan {
  total: number;
  findings: Finding[];
  fieldsInUse: (Usage & { path: Pattern })[];
  /** A digest of each shipped rule that some object fails already. */
  failing: string[];
  /** By version: the objects that another release's deployer sends at it. */
  versionsInUse: Map<string, Usage>;
  /** By each version that managedFields name: the latest write through it, of any client but crdlift. */
  lastWrites: Map<string, { time: number; by?: string; object?: string }>;
  /** The namespaces that hold objects, up to a few. A cluster-scoped object's is "". */
  holders: Set<string>;
  /** Whether Helm has deployed one of the objects for this release. */
  hasHelmObjects: boolean;
  /** Whether some object is applied, or has a deployer that may take to applying it. */
  hasAppliers: boolean;
  /** How many objects change in each mode, and those that would then outgrow etcd. */
  changes: Record<MigrationMode, number>;
  tooLarge: Record<MigrationMode, Users>;
  changesStatus: boolean;
  /** The UIDs of the objects that have to stay as they are: as many as a record takes, and one more. */
  blocked: string[];
  /** By a step's id: the objects on which it would take or overwrite a value whose meaning is in doubt. */
  doubted: Map<string, Users>;
  /** By an end's path: the names of this release's own objects whose manifests have had it. */
  sent: Map<string, string[]>;
  /** Whether an object may have, only on read, a default that the bridge changes, or the final CRD. */
  defaulted: { early: boolean; late: boolean };
  /** The ids of the steps that change some object. */
  applied: Set<string>;
  /** By namespace: an object in it that a migration changes. */
  namespaces: Map<string, string>;
  /** A few objects that may lose a value, with which to try admission. */
  samples: KubeObject[];
  /** The objects with a value that may go. The fingerprint changes with those values. */
  atRisk: { count: number; bytes: number; fingerprint: number };
}

export interface ScannedCrd {
  upgrade: CrdUpgrade;
  scan?: ObjectScan;
  /** Why the objects could not be read. */
  unreadable?: string;
  /** Whether the deadline came before they had all been read. */
  outOfTime?: boolean;
}

/** Whether this release is about to send an object anew, or delete it. */
export type IsReplaced = (object: KubeObject) => boolean;

export interface ShippedCrds {
  missing: NewCrd[];
  present: ScannedCrd[];
}
