import type { Observed } from "../model/observed.js";
import type { Settings } from "../model/settings.js";
import { stepKey, type BackupScope, type Plan, type Step } from "../model/step.js";

/** What every part of a plan is made from. */
export interface PlanContext {
  observed: Observed;
  settings: Settings;
  /** The keys of the steps that this run will not try again. */
  spent: ReadonlySet<string>;
}

/** The part of a plan that concerns one CRD, or the carried resources. */
export interface Part extends Omit<Plan, "later"> {
  backup?: Partial<Pick<BackupScope, "crds" | "searches" | "resources">>;
}

/** Among the spent keys once a CRD's objects have all been written in `post`. */
export function hasHadPass(crd: string | undefined): string {
  return `passed ${crd}`;
}

export function isSpent(spent: ReadonlySet<string>, action: Step["action"], subject: string): boolean {
  return spent.has(stepKey({ action, object: subject }));
}
