import type { Admission } from "../model/admission.js";
import type { CarriedReference } from "../model/carried.js";
import type { Crd, CrdSpec } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import type { KubeObject } from "../model/kube.js";
import type { MigrationMode } from "../model/migration.js";
import type { ObservedWorkload } from "../model/observed.js";
import type { Pattern } from "../model/path.js";
import type { CrdRecord, MigrationProgress } from "../model/record.js";
import type { StepHead } from "../model/step.js";
import type { CrdUpgrade } from "./assess/types.js";
import type { Evidence } from "./removal/gate.js";
import type { ObjectRestore } from "./objects/restored.js";
import type { ChangedDefault } from "../schema/changed-defaults.js";

/** A CRD exactly as it is to be sent. */
export interface CrdWrite {
  name: string;
  /** Absent for a create. */
  live?: Crd;
  spec: CrdSpec;
  labels?: Record<string, string>;
  /** Without the record. */
  annotations?: Record<string, string>;
  record: CrdRecord;
  /** For a spec that crdlift merged and that has CEL rules: its digest, by which a refusal of those rules is known. */
  merged?: string;
  /** The shipped CRD, where this is another. A policy that would refuse it must not be got past. */
  inPlaceOf?: Crd;
  /** Whether it takes the CRD back to an older copy. If that is denied, a write that only adds may not be. */
  isReturn?: boolean;
}

/** One patch, or none, for each object of a CRD. */
export interface ObjectPass {
  upgrade: CrdUpgrade;
  /** Absent when no content changes. */
  mode?: MigrationMode;
  changesStatus: boolean;
  admission: Admission;
  /** Entries of managedFields at any other version are moved to the first of these. */
  versions?: string[];
  /** Present when every object is to be stored again. A write before `settled` may yet be overtaken by an older one. */
  rewrite?: { version: string; after?: string; settled?: number };
  /** Present when the operator can't change until the rewrite has ended: the served versions that objects leave. */
  leaves?: string[];
  /** The objects that may have one of these defaults only on read are stored with it. */
  pins?: ChangedDefault[];
  /** The lists whose items get their field managers, and the paths whose notes go. */
  tidies?: { lists: Pattern[]; notes: Pattern[] };
  /** Whether the run goes on past an object that can't be written, since a later pass or a fence sees to it. */
  mayFail?: boolean;
  /** For the record, should the pass not end. */
  post?: MigrationProgress["post"];
  /** With which to try admission. */
  samples?: KubeObject[];
}

export interface CarriedObject {
  reference: CarriedReference;
  live: KubeObject;
}

export interface BackupScope {
  crds: Crd[];
  /** The CRDs whose objects are searched for values that may go, or taken whole. */
  searches: { upgrade: CrdUpgrade; all: boolean }[];
  resources: CarriedObject[];
  /** The objects that a restore is about to overwrite. */
  overwritten?: ObjectRestore[];
  isRollback?: boolean;
  /** The CRDs on which this upgrade has begun. */
  begun: string[];
  /** At most, before compression; absent when that is unknown. */
  bytes?: number;
}

type Annotations = Record<string, string | undefined>;

export type CrdWork =
  | { action: "create" | "bridge" | "record" | "switch-conversion" | "switch-storage"; write: CrdWrite }
  | { action: "serve-status" | "seal" | "release-names" | "restore-crd"; write: CrdWrite }
  | { action: "apply" | "stop-serving" | "finalize"; write: CrdWrite; evidence: Evidence | undefined };

export type ResourceWork =
  | ({ action: "hand-over"; annotations: Annotations } & CarriedObject)
  | ({
      action: "hand-back";
      annotations: Annotations;
      /** Who takes over the fields that crdlift applied, and what that deployer's manifest has, if it can be seen. */
      heir?: { manager: string; manifest?: KubeObject };
    } & CarriedObject)
  | ({ action: "delete-resource"; evidence: Evidence } & CarriedObject)
  | {
      action: "apply-resource";
      reference: CarriedReference;
      manifest: KubeObject;
      manager: string;
      isNew: boolean;
      admission: Admission;
      /** Whether the server already knows the manifest's schema, and whether its refusal now would be final. */
      dryRun?: "error" | "warning";
      /** Whether the manager has yet to take over fields from an earlier deployer, or from a migration. */
      inherits: boolean;
      /** Finishes the object's migration first. */
      pass?: ObjectPass;
    }
  | { action: "wait-condition"; reference: CarriedReference; condition: string }
  | { action: "record-resources"; references: CarriedReference[] };

export type Work =
  | CrdWork
  | ResourceWork
  | { action: "backup"; scope: BackupScope }
  | {
      action: "wait-rollout";
      workloads: ObservedWorkload[];
      /** Those that are to be replaced after the rollout, or as soon as they stop answering. */
      webhooks: CrdSpec[];
    }
  | {
      action: "wait-webhook";
      spec: CrdSpec;
      /** It is brief where what the webhook has replaced may still work. */
      patience: "full" | "brief";
      undo?: CrdWrite;
      /** For a change that the upgrade can do without: what to say, in place of failing, once it is undone. */
      warning?: Finding;
    }
  | { action: "settle"; pass: ObjectPass }
  | { action: "copy" | "migrate" | "rewrite" | "pin-defaults" | "tidy"; pass: ObjectPass }
  | { action: "trim-stored-versions"; live: Crd }
  | { action: "mark-stored-versions"; versions: string[] }
  | { action: "verify"; before: CrdSpec; after: CrdSpec }
  | { action: "prune"; live: Crd; evidence: Evidence }
  | { action: "disown" }
  | { action: "restore-object"; objects: ObjectRestore[] };

export type Step = Work & StepHead;
export type StepOf<Action extends Step["action"]> = Step & { action: Action };

export interface Plan {
  steps: Step[];
  /** What `post` will do, in a plan for `pre` alone. */
  later: Step[];
  findings: Finding[];
}
