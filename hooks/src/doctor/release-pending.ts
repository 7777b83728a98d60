import { shellWord, type Finding } from "../model/finding.js";
import type { Evidence } from "./evidence.js";
import { isOfRelease, isRunning, readHookJobs } from "./read/jobs.js";
import { readReleases, type HelmRelease } from "./read/releases.js";

/** Helm's own default time-out. */
const PATIENCE_MS = 5 * 60_000;

/** Helm leaves a release pending when it is killed, and then refuses every upgrade. */
export async function releasePending(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const release of await readReleases(evidence)) {
    const [{ number, status, modified }] = release.revisions;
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

function wayOut({ name, namespace, revisions }: HelmRelease): string {
  const good = revisions.find(({ status }) => status === "deployed" || status === "superseded");
  const release = shellWord(name);
  return `helm ${good ? `rollback ${release} ${good.number}` : `uninstall ${release}`} -n ${shellWord(namespace)}`;
}
