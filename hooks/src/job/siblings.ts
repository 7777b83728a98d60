import type { Cluster } from "../cluster/cluster.js";
import { ignoring } from "../cluster/errors.js";
import { listAll } from "../cluster/list.js";
import { pathOf } from "../cluster/paths.js";
import type { Finding } from "../model/finding.js";
import { hookSelector, JOBS, outcomeOf, type Job } from "../workloads/jobs.js";
import type { HookJob } from "./hook-job.js";

/** The same apply may create it a moment later. */
const APPEAR_MS = 20_000;

/** Applied as manifests, all Jobs start at once. The Job's deadline bounds this wait. */
export async function waitForPre(cluster: Cluster, { namespace, after }: HookJob): Promise<Finding[]> {
  const object = `Job ${namespace}/${after}`;
  const start = Date.now();
  for (let isFirst = true; ; isFirst = false) {
    const pre = await cluster.get<Job>(pathOf(JOBS, { namespace, name: after })).catch(ignoring(403));
    if (pre && outcomeOf(pre) === "Complete") return [];
    if (pre && outcomeOf(pre) === "Failed") {
      const remedy = `Read its log, fix the cause, and apply again after: kubectl delete job -n ${namespace} -l ${hookSelector()}`;
      const message = "failed, so the post phase has not run";
      return [{ code: "hook-failed", severity: "error", object, message, remedy }];
    }
    if (!pre && Date.now() - start > APPEAR_MS) {
      const message = "is not there, or may not be read, so the post phase has not waited for it";
      return [{ code: "check-skipped", severity: "warning", object, message }];
    }
    if (isFirst) process.stderr.write(`waiting for the Job ${after}\n`);
    await cluster.sleep(1_000);
  }
}

/** Left in place, they would not run again when their manifests were applied again, as in a revert. */
export async function deleteEarlierJobs(cluster: Cluster, { namespace, name, family }: HookJob): Promise<void> {
  const jobs = await listAll<Job>(cluster, pathOf(JOBS, { namespace }), { labelSelector: hookSelector() });
  const createdAt = (job?: Job): number => Date.parse(job?.metadata.creationTimestamp ?? "");
  const mine = createdAt(jobs.find(({ metadata }) => metadata.name === name));
  // This apply's post Job can't have ended before its pre Job.
  const isOurs = ({ metadata }: Job): boolean =>
    ["pre", "post", "uninstall"].some((role) => metadata.name.startsWith(`${family}-${role}`.slice(0, 54)));
  const earlier = jobs.filter((job) => isOurs(job) && outcomeOf(job) && createdAt(job) < mine);
  for (const job of earlier) await deleteJob(cluster, job);
}

/** With it gone, the next apply starts a new one, and that deletes this post Job. So the same manifests undo any drift. */
export async function deletePre(cluster: Cluster, { namespace, after }: HookJob): Promise<void> {
  const pre = await cluster.get<Job>(pathOf(JOBS, { namespace, name: after })).catch(ignoring(403));
  if (pre && outcomeOf(pre) === "Complete") await deleteJob(cluster, pre);
}

async function deleteJob(cluster: Cluster, { metadata }: Job): Promise<void> {
  const body = { preconditions: { uid: metadata.uid }, propagationPolicy: "Background" };
  await cluster.text({ method: "DELETE", path: pathOf(JOBS, metadata), body }).catch(ignoring(403, 404, 409));
}
