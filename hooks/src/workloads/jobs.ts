import type { Resource } from "../cluster/paths.js";
import { INSTANCE_LABEL } from "../model/deployer.js";
import type { Condition, Metadata } from "../model/kube.js";
import { trueCondition } from "./objects.js";

export type Job = { metadata: Metadata; status?: { conditions?: Condition[] } };

export const JOBS: Resource = { group: "batch", version: "v1", plural: "jobs" };
const NAME_LABEL = "app.kubernetes.io/name";

/** Selects the library chart's objects, of one release or of all. */
export function hookSelector(release?: string): string {
  return `${NAME_LABEL}=crdlift${release ? `,${INSTANCE_LABEL}=${release}` : ""}`;
}

/** Whether the library chart made it. */
export function isOfHook({ metadata }: { metadata: Metadata }): boolean {
  return metadata.labels?.[NAME_LABEL] === "crdlift";
}

export function failureOf({ status }: Job): Condition | undefined {
  return trueCondition(status?.conditions, "Failed", "FailureTarget");
}

export function isRunning(job: Job): boolean {
  return !failureOf(job) && !trueCondition(job.status?.conditions, "Complete");
}

/** `Complete` or `Failed`, once all its pods have ended. */
export function outcomeOf({ status }: Job): string | undefined {
  return trueCondition(status?.conditions, "Complete", "Failed")?.type;
}
