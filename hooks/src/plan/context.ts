import type { Observed } from "../model/observed.js";
import type { RunHistory } from "../model/run-history.js";
import type { Settings } from "../model/settings.js";
import type { BackupScope, Plan } from "./step.js";

/** What every part of a plan is made from. */
export interface PlanContext {
  observed: Observed;
  settings: Settings;
  history: RunHistory;
}

/** The part of a plan that concerns one CRD, or the carried resources. */
export interface Part extends Omit<Plan, "later"> {
  backup?: Partial<Pick<BackupScope, "crds" | "searches" | "resources">>;
}

export const NOTHING: Part = { steps: [], findings: [] };
