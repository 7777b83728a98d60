import { counted, type Finding } from "../model/finding.js";
import { isOfHook, isRunning } from "../workloads/jobs.js";
import { byCreation, trueCondition } from "../workloads/objects.js";
import { troubleOf, type Trouble } from "../workloads/pod-trouble.js";
import { describePod, isReady } from "../workloads/pods.js";
import type { Pod } from "../workloads/types.js";
import { excerpt, type Evidence } from "./evidence.js";
import { isInScope, readControllers, type Controller } from "./read/controllers.js";
import { readWarnings } from "./read/events.js";
import { readAllWorkloads, readWorkloads } from "./read/pods.js";
import { readPodEvidence } from "./read/trouble.js";

/** Whatever is short of ready pods gets a finding, whether or not its cause can be found. */
export async function workloadNotReady(evidence: Evidence): Promise<Finding[]> {
  const [all, controllers] = [await readAllWorkloads(evidence), await readControllers(evidence)];
  const podsByTitle = new Map(all.map(({ title, pods }) => [title, pods]));
  const findings: Finding[] = [];
  for (const [title, controller] of controllers) {
    if (!isInScope(evidence, controller)) continue;
    evidence.saw(controller.kind);
    const check = controller.kind === "Job" ? checkJob : checkController;
    findings.push(...(await check(evidence, title, controller, podsByTitle.get(title) ?? [])));
  }
  for (const { title, kind, pods } of await readWorkloads(evidence)) {
    evidence.saw("pod", pods.length);
    // The doctor's own pod is a bare one.
    if (controllers.has(title) || kind === "Job" || pods.some(isOfHook)) continue;
    const live = kind === "Pod" ? pods : pods.filter(isLive);
    const unready = live.filter((pod) => !isReady(pod));
    const state = kind === "Pod" ? "is not ready" : readyCount(live.length - unready.length, live.length);
    const trouble = await worstTrouble(evidence, unready);
    if (trouble) findings.push(finding(title, state, trouble));
  }
  return findings;
}

async function checkController(evidence: Evidence, title: string, owner: Controller, pods: Pod[]): Promise<Finding[]> {
  const { kind, spec, status = {} } = owner;
  const wanted = (kind === "DaemonSet" ? status.desiredNumberScheduled : spec.replicas) ?? 0;
  const ready = status.readyReplicas ?? status.numberReady ?? 0;
  const unready = pods.filter((pod) => isLive(pod) && !isReady(pod));
  const stalled = status.conditions?.find(({ type, status }) => type === "Progressing" && status === "False");
  const isShort =
    ready < wanted || Boolean(status.unavailableReplicas ?? trueCondition(status.conditions, "ReplicaFailure"));
  if (!isShort && !stalled && unready.length === 0) return [];

  const lacksPods = pods.filter(isLive).length < wanted;
  const refusal = await refusalOf(evidence, owner, lacksPods);
  // With no live pod to blame, one that was evicted may tell.
  const suspects = unready.length === 0 && lacksPods ? pods.filter((pod) => !isLive(pod)) : unready;
  const ofPods = await worstTrouble(evidence, suspects);
  const trouble = refusal ??
    ofPods ?? {
      text: lacksPods ? "pods are missing, and no event says why" : "its pods are not all counted as available",
      starting: !lacksPods,
    };
  const state = ready < wanted ? readyCount(ready, wanted) : "has not rolled out";
  if (!stalled) return [finding(title, state, trouble)];
  return [finding(title, `${state} (${stalled.reason})`, { ...trouble, starting: false })];
}

/** A Job's pod is never expected to be ready: only to get going, and not to fail. */
async function checkJob(evidence: Evidence, title: string, job: Controller, pods: Pod[]): Promise<Finding[]> {
  if (!isRunning(job) || job.spec.suspend) return [];
  const newest = pods.toSorted(byCreation).at(-1);
  if (newest && isReady(newest)) return [];
  const refusal = await refusalOf(evidence, job, !job.status?.active);
  const trouble = refusal ?? (newest && (await worstTrouble(evidence, [newest])));
  return trouble && !trouble.starting ? [finding(title, "has not finished", trouble)] : [];
}

/** A pod that a quota or a policy refuses never exists. A Deployment's event is on its ReplicaSet. */
async function refusalOf(
  evidence: Evidence,
  { kind, metadata, status }: Controller,
  lacksPods: boolean,
): Promise<Trouble | undefined> {
  const condition = trueCondition(status?.conditions, "ReplicaFailure");
  // The condition goes when the refusals end, and their events stay.
  if (!condition && !lacksPods) return undefined;
  const isOurs = (about: { kind?: string; name?: string; uid?: string }): boolean =>
    about.kind === "ReplicaSet"
      ? kind === "Deployment" && about.name?.replace(/-[^-]+$/, "") === metadata.name
      : about.kind === kind && about.name === metadata.name && (about.uid ?? metadata.uid) === metadata.uid;
  const { message } =
    condition ??
    (await readWarnings(evidence)).find(
      ({ reason, involvedObject }) =>
        reason === "FailedCreate" && involvedObject.namespace === metadata.namespace && isOurs(involvedObject),
    ) ??
    {};
  if (message === undefined) return undefined;
  const remedy = message.includes("quota")
    ? "Raise the namespace's ResourceQuota, or give the pod requests and limits that fit it."
    : undefined;
  return { text: `FailedCreate: ${excerpt(message, 700)}`, remedy };
}

/** Only the chosen pod's log is read. */
async function worstTrouble(evidence: Evidence, pods: Pod[]): Promise<Trouble | undefined> {
  if (pods.length === 0) return undefined;
  const now = evidence.cluster.now();
  const warned = new Set((await readWarnings(evidence)).map(({ involvedObject }) => involvedObject.name));
  const pod =
    pods.find((one) => !troubleOf(one, { now }).starting) ??
    pods.find(({ metadata }) => warned.has(metadata.name)) ??
    pods[0]!;
  const trouble = troubleOf(pod, await readPodEvidence(evidence, pod));
  return { ...trouble, remedy: trouble.remedy ?? describePod(pod) };
}

/** An evicted pod stays, beside the one that replaced it. */
function isLive({ status }: Pod): boolean {
  return status?.phase !== "Failed";
}

function readyCount(ready: number, wanted: number): string {
  return `has ${ready} of ${counted(wanted, "pod")} ready`;
}

function finding(object: string, state: string, { text, remedy, starting }: Trouble): Finding {
  const message = `${state}${starting ? ", and may only be starting" : ""}: ${text}`;
  return { code: "workload-not-ready", severity: starting ? "warning" : "error", object, message, remedy };
}
