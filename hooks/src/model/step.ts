import type { Course } from "./course.js";
import type { Crd, CrdSpec } from "./crd.js";
import type { Finding } from "./finding.js";
import type { KubeObject } from "./kube.js";
import type { CarriedReference } from "./observed.js";
import type { CrdRecord } from "./record.js";
import type { ReportedStep } from "./report.js";
import type { Phase } from "./settings.js";

/** A run does the steps of the earliest stage, looks at the cluster again, and plans again. */
export const STAGES = ["prepare", "repoint", "rollout", "convert", "resources", "switch", "objects", "finish"] as const;
export type Stage = (typeof STAGES)[number];

/** A CRD as it is to be. */
export interface CrdWrite {
  name: string;
  /** Absent for a create. */
  live?: Crd;
  spec: CrdSpec;
  /** Whether crdlift merged the spec, and so may leave out its CEL rules if the server finds them too costly. */
  merged: boolean;
  labels?: Record<string, string>;
  /** Without the record. */
  annotations?: Record<string, string>;
  record: CrdRecord;
}

/** `copy` changes nothing that the old operator reads. `bothShapes` is `finish`, but the source of a move stays. */
export type Revision = "copy" | "bothShapes" | "finish";

export interface ObjectPass {
  course: Course;
  /** Absent when no content changes. */
  revision?: Revision;
  changesStatus: boolean;
  /** Entries of managedFields at any other version are moved to one of these. */
  versions?: string[];
  /** Present when every object is to be stored again. */
  rewrite?: { after?: string };
}

export interface BackupScope {
  crds: Crd[];
  /** The CRDs whose objects are searched for values that may go, or taken whole. */
  searches: { course: Course; all: boolean }[];
  resources: { reference: CarriedReference; live: KubeObject }[];
  /** The CRDs on which this upgrade has begun. */
  begun: string[];
  /** At most, before compression; absent when that is unknown. */
  bytes?: number;
}

export type CrdAction =
  "create" | "apply" | "bridge" | "record" | "switch-conversion" | "switch-storage" | "stop-serving" | "finalize";

export type Work =
  | { action: CrdAction; write: CrdWrite }
  | { action: "backup"; scope: BackupScope; fingerprint: string }
  | { action: "wait-rollout" }
  | { action: "wait-webhook"; course: Course; undo?: CrdSpec["conversion"] }
  | { action: "settle"; until: number }
  | { action: "copy" | "migrate" | "rewrite"; pass: ObjectPass }
  | { action: "trim-stored-versions"; live: Crd }
  | { action: "verify"; before: CrdSpec; after: CrdSpec }
  | { action: "prune"; live: Crd }
  | { action: "disown"; name: string }
  | { action: "record-resources"; references: CarriedReference[] }
  | {
      action: "hand-over" | "hand-back" | "delete-resource";
      reference: CarriedReference;
      live: KubeObject;
      /** For a hand-back: the object as Helm's manifest now has it. */
      templated?: KubeObject;
    }
  | {
      action: "apply-resource";
      reference: CarriedReference;
      manifest: KubeObject;
      manager: string;
      isNew: boolean;
      course?: Course;
    }
  | { action: "wait-condition"; reference: CarriedReference; condition: string };

export type Step = Work & { stage: Stage; crd?: string; object?: string; description: string };
export type StepOf<Action extends Step["action"]> = Step & { action: Action };

export interface Plan {
  steps: Step[];
  /** What `post` will do, in a plan for `pre` alone. */
  later: Step[];
  findings: Finding[];
}

export function phaseOf({ stage }: Step): Phase {
  return stage === "prepare" ? "pre" : "post";
}

export function writes({ action }: { action: string }): boolean {
  return !action.startsWith("wait-") && action !== "settle" && action !== "verify";
}

/** Names a step across plans, so that a run knows what it has already done. */
export function stepKey(step: Pick<Step, "action" | "crd" | "object"> & { fingerprint?: string }): string {
  return `${step.action} ${step.fingerprint ?? step.object ?? step.crd ?? ""}`;
}

export function reported(step: Step): ReportedStep {
  const { action, crd, object, description } = step;
  return { action, phase: phaseOf(step), crd, object, description };
}
