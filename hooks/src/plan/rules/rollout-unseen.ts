import type { Finding } from "../../model/finding.js";
import type { Observed } from "../../model/observed.js";
import type { Step } from "../step.js";

/** Rule 9: workloads that may not be listed are not taken for none. */
export function rolloutUnseen(steps: Step[], { workloads, self }: Observed): Finding[] {
  if (workloads !== undefined || !steps.some(({ action }) => action === "wait-rollout")) return [];
  const message = `this user is forbidden to list deployments.apps and statefulsets.apps in ${self.namespace}`;
  const remedy = "Allow that, or name the operator by --wait-for (chart value crdlift.waitFor).";
  return [{ code: "forbidden", severity: "error", message, remedy }];
}
