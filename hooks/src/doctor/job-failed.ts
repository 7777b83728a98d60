import type { Finding } from "../model/finding.js";
import { failureOf, isOfHook } from "../workloads/jobs.js";
import { byCreation } from "../workloads/objects.js";
import { troubleOf } from "../workloads/pod-trouble.js";
import { describePod } from "../workloads/pods.js";
import type { Evidence } from "./evidence.js";
import { isInScope, readControllers, type Controller } from "./read/controllers.js";
import { readAllWorkloads } from "./read/pods.js";
import { readPodEvidence } from "./read/trouble.js";

/** A failed Job stays until someone deletes it. */
const RECENT_MS = 60 * 60_000;

/** Any Job but crdlift's own, such as another hook of the chart. */
export async function jobFailed(evidence: Evidence): Promise<Finding[]> {
  const jobs = [...(await readControllers(evidence))].filter(([, { kind }]) => kind === "Job");
  const findings: Finding[] = [];
  for (const [object, job] of jobs) {
    const failure = failureOf(job);
    if (!failure || isOfHook(job) || !isInScope(evidence, job) || jobs.some(([, other]) => follows(other, job)))
      continue;
    const [pod] = (await readAllWorkloads(evidence)).find(({ title }) => title === object)?.pods ?? [];
    const trouble = pod && troubleOf(pod, await readPodEvidence(evidence, pod));
    findings.push({
      code: "job-failed",
      severity: evidence.ageMs(failure.lastTransitionTime) > RECENT_MS ? "warning" : "error",
      object,
      message: `failed (${failure.reason}): ${trouble?.text ?? failure.message}`,
      remedy: pod && (trouble?.remedy ?? describePod(pod)),
    });
  }
  return findings;
}

/** Whether it is a later run of the same CronJob. */
function follows(later: Controller, earlier: Controller): boolean {
  const cronJob = earlier.metadata.ownerReferences?.find(({ kind }) => kind === "CronJob");
  const isSibling = later.metadata.ownerReferences?.some(({ uid }) => uid === cronJob?.uid) ?? false;
  return isSibling && byCreation(later, earlier) > 0;
}
