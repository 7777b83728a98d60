import { INSTANCE_LABEL } from "../../model/deployer.js";
import { hookSelector, type Job } from "../../workloads/jobs.js";
import type { Evidence } from "../evidence.js";

/** The Jobs of the library chart. */
export function readHookJobs(evidence: Evidence): Promise<Job[]> {
  return evidence.list<Job>("batch/v1", "jobs", { labelSelector: hookSelector(evidence.scope.release) });
}

export function isOfRelease({ metadata }: Job, release: { name: string; namespace: string }): boolean {
  return metadata.namespace === release.namespace && metadata.labels?.[INSTANCE_LABEL] === release.name;
}
