import type { ReportedStep } from "./report.js";
import type { Phase } from "./settings.js";

/** A run does the steps of the earliest wave, looks at the cluster again, and plans again. */
const PRE_WAVES = ["pin", "prepare", "early-switch", "early-objects", "webhook"] as const;
const POST_WAVES = [
  "repoint",
  "operator",
  "early-resources",
  "rollout",
  "convert",
  "resources",
  "switch",
  "objects",
  "seal",
  "finish",
  "tidy",
] as const;
export const WAVES = [...PRE_WAVES, ...POST_WAVES] as const;
export type Wave = (typeof WAVES)[number];

/** What every step of a plan has. */
export interface StepHead {
  action: string;
  wave: Wave;
  crd?: string;
  object?: string;
  description: string;
  /** For a step that takes something away: what was read that lets it go. */
  evidence?: readonly string[];
  /** Whether work comes of it that only the next plan can have. */
  leadsOn?: boolean;
  /** Tells apart steps of one action that have no CRD or object. */
  fingerprint?: string;
}

export function phaseOf({ wave }: StepHead): Phase {
  return WAVES.indexOf(wave) < PRE_WAVES.length ? "pre" : "post";
}

export function writes({ action }: { action: string }): boolean {
  return !action.startsWith("wait-") && action !== "settle" && action !== "verify";
}

/** Names a step across plans, so that a run knows what it has already done. */
export function stepKey(step: Pick<StepHead, "action" | "crd" | "object" | "fingerprint">): string {
  return `${step.action} ${step.fingerprint ?? step.object ?? step.crd ?? ""}`;
}

export function reported(step: StepHead, hasPhases = true): ReportedStep {
  const { action, crd, object, description, evidence } = step;
  return { action, phase: hasPhases ? phaseOf(step) : undefined, crd, object, description, evidence };
}
