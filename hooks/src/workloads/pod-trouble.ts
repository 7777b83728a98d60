import { errorIn } from "./log-error.js";
import { containersOf, exitOf, specOf } from "./pods.js";
import type { ContainerStatus, Pod } from "./types.js";

/** What is known of a pod besides its status. Each part makes the answer better, and none is needed. */
export interface PodEvidence {
  now?: number;
  /** Its warning events, newest first. */
  warnings?: readonly { reason?: string; message?: string }[];
  /** The log of its `troubledContainer`. */
  log?: string;
}

export interface Trouble {
  text: string;
  remedy?: string;
  /** Nothing shows that waiting won't cure it. */
  starting?: boolean;
}

/** How long something may be unready, with no error to show, before it counts as stuck. */
export const PATIENCE_MS = 5 * 60_000;
const STARTING = ["ContainerCreating", "PodInitializing"];
/** Warnings that hold up no pod that has a node, and that the kubelet repeats beside the one that does. */
const HARMLESS = /DNS|FailedScheduling|FailedToRetrieveImagePullSecret/;
/** As containerd and CRI-O put it. */
const NO_HANDLER = /no runtime for \\?"([^"\\]+)\\?" is configured|failed to find runtime handler (\S+)/;

/** Why a pod is not ready, by the best evidence that there is. */
export function troubleOf(pod: Pod, evidence: PodEvidence = {}): Trouble {
  const { reason, message, conditions = [] } = pod.status ?? {};
  if (reason) return { text: quoted(reason, message) };
  const container = troubledContainer(pod);
  const failure = container && containerTrouble(pod, container, evidence);
  if (failure) return failure;
  const unscheduled = conditions.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unscheduled) return { text: quoted("the pod can't be scheduled", unscheduled.message) };

  return unreadyTrouble(pod, container, evidence);
}

/** For a scheduled pod with no failed container: only its events, its log and its age can tell. */
function unreadyTrouble(pod: Pod, container: ContainerStatus | undefined, evidence: PodEvidence): Trouble {
  // Once a container runs, scheduling, the sandbox and the mounts have all succeeded.
  const running = container?.state?.running && container;
  const warnings = (evidence.warnings ?? []).filter(({ reason = "" }) =>
    running ? reason === "Unhealthy" : !HARMLESS.test(reason),
  );
  const warning = warnings.find(({ reason }) => reason?.startsWith("Failed")) ?? warnings[0];
  if (warning && warning.reason !== "Unhealthy") return warningTrouble(pod, warning);

  const ready = pod.status?.conditions?.find(({ type }) => type === "Ready");
  const since = ready?.lastTransitionTime ?? pod.metadata.creationTimestamp;
  const kind = running && pod.status?.initContainerStatuses?.includes(running) ? "the init container " : "";
  const where = running ? `, with ${kind}${running.name} running` : "";
  const details = [warning?.message, running && errorIn(evidence.log)].filter(Boolean).join("; ");
  const text = quoted(`the pod has been unready since ${since}${where}`, details);
  return { text, starting: !isOverdue(since, evidence.now) };
}

/** False where either time is not known. */
export function isOverdue(since: string | undefined, now: number | undefined): boolean {
  return now !== undefined && now - Date.parse(since ?? "") > PATIENCE_MS;
}

/** The one that has failed, else the first that the pod is waiting for. */
export function troubledContainer(pod: Pod): ContainerStatus | undefined {
  const isDone = (container: ContainerStatus): boolean =>
    container.state?.terminated?.exitCode === 0 &&
    (pod.spec.restartPolicy !== "Always" || pod.status?.initContainerStatuses?.includes(container) === true);
  const unready = containersOf(pod).filter((container) => !container.ready && !isDone(container));
  return unready.find((container) => exitOf(container) ?? refusalOf(container)) ?? unready[0];
}

function refusalOf({ state }: ContainerStatus): string | undefined {
  const { reason, message } = state?.waiting ?? {};
  return reason && !STARTING.includes(reason) ? quoted(reason, message) : undefined;
}

function containerTrouble(pod: Pod, container: ContainerStatus, evidence: PodEvidence): Trouble | undefined {
  const { running, waiting } = container.state ?? {};
  const refusal = refusalOf(container);
  if (refusal && (waiting?.reason !== "CrashLoopBackOff" || !exitOf(container))) return { text: refusal };
  // An old exit is not what holds up a container whose sandbox has to be made again.
  const isRemade = waiting ? !refusal : exitOf(container)?.reason === "Unknown" && !running;
  const sandbox = evidence.warnings?.find(({ reason }) => reason === "FailedCreatePodSandBox");
  if (isRemade && sandbox) return warningTrouble(pod, sandbox);
  const hasRecovered = isOverdue(running?.startedAt, evidence.now);
  return exitOf(container) && !hasRecovered ? exitTrouble(pod, container, evidence) : undefined;
}

/** Why a container last ended. */
export function exitTrouble(pod: Pod, container: ContainerStatus, { log, warnings }: PodEvidence): Trouble {
  const { name } = container;
  const { reason, exitCode, message } = exitOf(container) ?? {};
  if (reason === "OOMKilled") {
    const limit = specOf(pod, name)?.resources?.limits?.memory;
    return {
      text: `${name} ran out of memory (OOMKilled), ${limit ? `at its memory limit of ${limit}` : "and has no memory limit"}`,
      remedy: limit
        ? `Raise resources.limits.memory of the container ${name}.`
        : `The node ran out of memory. Set resources.requests.memory of the container ${name} to what it needs.`,
    };
  }
  const probe = warnings?.find((warning) => /^(Liveness|Startup) probe/.test(warning.message ?? ""));
  const said = [probe?.message, errorIn(message) ?? errorIn(log)].filter(Boolean).join("; ");
  return { text: quoted(`${name} exited with ${exitCode}`, said) };
}

function warningTrouble(
  pod: Pod,
  { reason = "Warning", message = "" }: { reason?: string; message?: string },
): Trouble {
  const match = NO_HANDLER.exec(message);
  if (!match) return { text: quoted(reason, message) };
  const handler = match[1] ?? match[2];
  const toolkit = handler?.startsWith("nvidia")
    ? " NVIDIA's container toolkit adds it: see whether that is ready."
    : "";
  return {
    text: `the node ${pod.spec.nodeName} lacks the runtime handler "${handler}" (${quoted(reason, message)})`,
    remedy: `Add the handler to the config file that the node's container runtime reads, and restart the runtime.${toolkit}`,
  };
}

function quoted(heading: string, message: string | undefined): string {
  return message ? `${heading}: ${message.trim().replace(/\s+/g, " ").slice(0, 700)}` : heading;
}
