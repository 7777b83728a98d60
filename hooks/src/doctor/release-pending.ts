import { shellWord, type Finding } from "../model/finding.js";
import { isRunning } from "../workloads/jobs.js";
import { excerpt, type Evidence } from "./evidence.js";
import { isOfRelease, readHookJobs } from "./read/jobs.js";
import { readReleases, readRevision, type HelmRelease } from "./read/releases.js";

/** Helm's own default time-out. */
const PATIENCE_MS = 5 * 60_000;

/** Helm leaves a release pending when it is killed, and then refuses every upgrade. */
export async function releasePending(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const release of await readReleases(evidence)) {
    const [{ number, status, modified }] = release.revisions;
    evidence.saw("Helm release");
    if (!status.startsWith("pending-")) continue;
    const jobs = await evidence.optional(readHookJobs(evidence));
    // A running hook, which may be the one asking, shows that the operation is under way.
    if (jobs?.some((job) => isOfRelease(job, release) && isRunning(job))) continue;
    findings.push({
      code: "release-pending",
      severity: evidence.ageMs(modified) > PATIENCE_MS ? "error" : "warning",
      object: release.title,
      message: `revision ${number} has been ${status} since ${modified}, which blocks every upgrade`,
      remedy: `If no Helm process is still working on it:\n${wayOut(release)}`,
    });
  }
  return findings;
}

/** Its workloads may all be ready, though not the ones that were asked for. */
export async function releaseFailed(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { title, revisions } of await readReleases(evidence)) {
    const [latest] = revisions;
    if (latest.status !== "failed") continue;
    const { description = "Helm recorded no reason" } = (await readRevision(evidence, latest)).info ?? {};
    findings.push({
      code: "release-failed",
      severity: "warning",
      object: title,
      message: `revision ${latest.number} failed: ${excerpt(description, 700)}`,
      remedy: "Fix the cause, then upgrade again or roll back.",
    });
  }
  return findings;
}

function wayOut({ name, namespace, revisions }: HelmRelease): string {
  // A first install is taken up again, since an uninstall would delete templated CRDs with their objects.
  const { number } = revisions.find(({ status }) => status === "deployed" || status === "superseded") ?? revisions[0];
  return `helm rollback ${shellWord(name)} ${number} -n ${shellWord(namespace)}`;
}
