import { shellWord, type Finding } from "../model/finding.js";
import { objectName } from "../model/kube.js";
import { failureOf, type Job } from "../workloads/jobs.js";
import { byCreation } from "../workloads/objects.js";
import { containersOf, exitOf, podsOf } from "../workloads/pods.js";
import { excerpt, type Evidence } from "./evidence.js";
import { readEvents } from "./read/events.js";
import { isOfRelease, readHookJobs } from "./read/jobs.js";
import { hasCrashed, readOutput, readPods } from "./read/pods.js";
import { readReleases } from "./read/releases.js";

/** Helm says only that the Job failed. */
export async function hookFailed(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const job of await readHookJobs(evidence)) {
    const failure = failureOf(job);
    if (!failure) continue;
    const release = (await evidence.optional(readReleases(evidence)))?.find((other) => isOfRelease(job, other));
    const [latest] = release?.revisions ?? [];
    const isPast =
      latest?.status === "deployed" && Date.parse(latest.modified) >= Date.parse(failure.lastTransitionTime ?? "");
    const reason = (await evidence.optional(reasonOf(evidence, job))) ?? `${failure.reason}: ${failure.message}`;
    findings.push({
      code: "hook-failed",
      severity: isPast ? "warning" : "error",
      object: `Job ${objectName(job)}`,
      message: `failed${isPast ? `, before revision ${latest.number} was deployed` : ""}: ${excerpt(reason, 1500)}`,
      remedy: `Read all of it with: kubectl logs job/${shellWord(job.metadata.name)} -n ${shellWord(job.metadata.namespace ?? "")}`,
    });
  }
  return findings;
}

async function reasonOf(evidence: Evidence, job: Job): Promise<string | undefined> {
  const pods = podsOf(job, await readPods(evidence)).sort((a, b) => byCreation(b, a));
  for (const pod of pods) {
    const container = containersOf(pod).find(hasCrashed);
    if (!container) continue;
    const said = exitOf(container)?.message || (await readOutput(evidence, pod, container)).slice(-1000);
    return said || `exited with ${exitOf(container)?.exitCode}`;
  }
  // A pod that a policy or a quota refused leaves nothing but an event.
  const events = await readEvents(evidence, "FailedCreate");
  return events.find(({ involvedObject }) => involvedObject.uid === job.metadata.uid)?.message;
}
