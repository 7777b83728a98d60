import { reportFailure, runCommand, withCluster } from "../cli/command.js";
import { parseDuration } from "../cli/duration.js";
import type { Cluster } from "../cluster/cluster.js";
import { ignoring } from "../cluster/errors.js";
import { findRevisions, openRevision, type StoredRevision } from "../cluster/helm-storage.js";
import { CONFIG_MAPS, pathOf, PODS } from "../cluster/paths.js";
import { withAllowed } from "../model/chart-codes.js";
import { hasError, type Finding } from "../model/finding.js";
import type { KubeObject } from "../model/kube.js";
import { valueAt } from "../model/path.js";
import type { Report } from "../model/report.js";
import type { Output } from "../report/render.js";
import { renderFindings } from "../report/text.js";
import { JOBS } from "../workloads/jobs.js";
import { barEarlierRevisions } from "./earlier-revisions.js";
import { creatorOf, isInEvent, mayRun, remainingMs, type Evidence } from "./event.js";
import { markAsHelms } from "./helm-ownership.js";
import type { HookJob } from "./hook-job.js";
import { aboutToBeDeleted, letGo, mayBeDeleted, namesCrd, protect, unprotectedCrds } from "./leaving-crds.js";
import { aboutToBePruned, takeFromKubectl } from "./pruning.js";
import { deleteEarlierJobs, deletePre, waitForPre } from "./siblings.js";

/** Runs the command line: in a hook's pod, only within its event, and with what that takes before and after. */
export async function runAsJob(command: () => Promise<void>): Promise<void> {
  if (!process.env.CRDLIFT_JOB) return command();
  const job = JSON.parse(process.env.CRDLIFT_JOB) as HookJob;
  const options = { output: (flag("--output") ?? "text") as Output, terminationLog: flag("--termination-log") };
  try {
    const report = await withCluster({}, (cluster) => guard(cluster, job, command));
    if (report) await runCommand(options, () => report);
  } catch (error) {
    await reportFailure(options, error);
  }
}

/** Gives a report only where the command has not printed its own. */
async function guard(cluster: Cluster, job: HookJob, command: () => Promise<void>): Promise<Report | undefined> {
  const { role, namespace } = job;
  const [own, revisions] = await Promise.all([
    cluster.get(pathOf(role === "doctor" ? PODS : JOBS, job)).catch(ignoring(403)),
    findRevisions(cluster, flag("--helm-storage-namespace") ?? namespace, job.release),
  ]);
  const evidence = { creator: creatorOf(own?.metadata ?? {}), status: revisions.at(-1)?.status };
  if (!mayRun(role, evidence)) return outsideEvent(job, evidence);

  const inEvent = isInEvent(role, evidence);
  const isHelms = role === "keep" || (inEvent && evidence.creator !== "argocd");
  const protects = isHelms && (role === "pre" || role === "keep");
  const findings = protects ? await checkLeaving(cluster, job, revisions, own) : [];
  if (job.family && role === "pre") findings.push(...withAllowed(await aboutToBePruned(cluster, job), job.allow ?? []));
  if (role === "post" && !inEvent) findings.push(...(await waitForPre(cluster, job)));
  if (hasError(findings)) return { status: "refused", steps: [], findings, summary: "Refused. Nothing was changed." };
  if (findings.length > 0) process.stderr.write(`${renderFindings(findings)}\n`);
  if (job.family && role === "pre") await deleteEarlierJobs(cluster, job);
  if (isHelms && own) shortenTimeout(cluster.now() - Date.parse(own.metadata.creationTimestamp ?? ""));

  if (role !== "keep") await command();
  if (process.exitCode && role.endsWith("rollback")) process.stderr.write(howToLeavePending(job, revisions));
  if (job.family && role === "post") await deletePre(cluster, job);
  if (process.exitCode) return undefined;
  if (job.family && role === "pre") await takeFromKubectl(cluster, job, flag("--resources") ?? "");
  const steps = protects ? await protectAll(cluster, job, revisions) : [];
  for (const name of isHelms ? (job.templated ?? []) : []) await markAsHelms(cluster, name, job);
  const barred =
    isHelms && role === "post" ? await barEarlierRevisions(cluster, job, revisions).catch(ignoring(403)) : [];
  if (barred?.length)
    process.stderr.write(`only \`helm crdlift rollback\` can now go back to revision ${barred.join(", ")}\n`);
  await deleteCode(cluster, job);
  if (role === "keep") {
    const left = await letGo(cluster, { namespace, release: job.release, scope: flag("--scope") });
    steps.push(...left.map((crd) => ({ action: "disown", crd, description: "stop owning it" })));
    const status = steps.length > 0 ? "done" : "unchanged";
    return { status, steps, findings: [], summary: "These values ship no CRD." };
  }
  for (const { crd, description } of steps) process.stderr.write(`${crd}: ${description}\n`);
  return undefined;
}

function howToLeavePending({ role, release, namespace }: HookJob, revisions: StoredRevision[]): string {
  const running = revisions.at(role === "pre-rollback" ? -2 : -1)?.number ?? "REVISION";
  return [
    "Helm leaves the release pending-rollback, which blocks upgrades. Fix the cause, and roll back again.",
    `To stay with the operator that runs now: helm rollback ${release} ${running} --no-hooks --namespace ${namespace}`,
    "",
  ].join("\n");
}

function outsideEvent({ role, namespace, name }: HookJob, { creator }: Evidence): Report {
  const finding: Finding = {
    code: "outside-event",
    severity: creator === "unknown" ? "warning" : "info",
    object: `${namespace}/${name}`,
    message:
      creator === "unknown"
        ? `is the ${role} hook, and nothing shows that Helm or Argo CD started it for that`
        : `is the ${role} hook, and was applied as an ordinary manifest`,
  };
  return { status: "unchanged", steps: [], findings: [finding], summary: "Nothing to do." };
}

/** The CRDs that Helm is about to delete, and that this Job has no permission to protect. */
async function checkLeaving(
  cluster: Cluster,
  job: HookJob,
  revisions: StoredRevision[],
  own?: KubeObject,
): Promise<Finding[]> {
  const exposed: string[] = [];
  for (const name of await unprotectedCrds(cluster, job, revisions)) {
    if (!(await protect(cluster, name, "All"))) exposed.push(name);
  }
  if (exposed.length === 0) return [];
  const newest = revisions.at(-1);
  const next = newest?.status.startsWith("pending") ? await openRevision(cluster, newest) : undefined;
  const account = valueAt(own, ["spec", "template", "spec", "serviceAccountName"]) as string | undefined;
  const storage = flag("--helm-storage-namespace") ?? own?.metadata.labels?.["helm.toolkit.fluxcd.io/namespace"];
  const findings = next
    ? exposed.filter((name) => !namesCrd(next.manifest ?? "", name)).map(aboutToBeDeleted)
    : exposed.map((name) => mayBeDeleted(name, job, account ?? "SERVICEACCOUNT", storage ?? "flux-system"));
  return withAllowed(findings, job.allow ?? []);
}

async function protectAll(cluster: Cluster, job: HookJob, revisions: StoredRevision[]): Promise<Report["steps"]> {
  const steps: Report["steps"] = [];
  for (const crd of await unprotectedCrds(cluster, job, revisions)) {
    if (await protect(cluster, crd)) steps.push({ action: "keep", crd, description: "keep Helm from deleting it" });
  }
  return steps;
}

async function deleteCode(cluster: Cluster, { namespace, code = [] }: HookJob): Promise<void> {
  for (const name of code) {
    await cluster.text({ method: "DELETE", path: pathOf(CONFIG_MAPS, { namespace, name }) }).catch(ignoring(403, 404));
  }
}

function shortenTimeout(sinceCreationMs: number): void {
  const timeoutMs = parseDuration(flag("--timeout") ?? "");
  if (timeoutMs) process.argv.push(`--timeout=${Math.round(remainingMs(timeoutMs, sinceCreationMs))}ms`);
}

function flag(name: string): string | undefined {
  return process.argv.findLast((arg) => arg.startsWith(`${name}=`))?.slice(name.length + 1);
}
