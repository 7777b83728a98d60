import { counted, type Finding, type Severity } from "../model/finding.js";
import { exitTrouble } from "../workloads/pod-trouble.js";
import { containersOf, describePod, isReady } from "../workloads/pods.js";
import type { ContainerStatus } from "../workloads/types.js";
import type { Evidence } from "./evidence.js";
import { readWorkloads } from "./read/pods.js";
import { readPodEvidence } from "./read/trouble.js";

const LOOP_RESTARTS = 3;
/** The kubelet forgets a container's crashes once it has run for this long. */
const RECOVERY_MS = 10 * 60_000;
const HOUR_MS = 60 * 60_000;

/** Between two crashes a pod is ready, and its workload complete. */
export async function crashLoop(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { title, pods } of await readWorkloads(evidence)) {
    const crashing = pods.filter(isReady).flatMap((pod) =>
      containersOf(pod).flatMap((container) => {
        const severity = severityOf(evidence, container);
        return severity ? [{ pod, container, severity }] : [];
      }),
    );
    const worst = crashing.find(({ severity }) => severity === "error") ?? crashing[0];
    if (!worst) continue;
    const { pod, container, severity } = worst;
    const { text, remedy } = exitTrouble(pod, container, await readPodEvidence(evidence, pod, container));
    const message = `is ready for now, after ${counted(container.restartCount ?? 0, "restart")}: ${text}`;
    findings.push({ code: "crash-loop", severity, object: title, message, remedy: remedy ?? describePod(pod) });
  }
  return findings;
}

export function isLooping(evidence: Evidence, container: ContainerStatus): boolean {
  return severityOf(evidence, container) === "error";
}

function severityOf(evidence: Evidence, { restartCount = 0, state, lastState }: ContainerStatus): Severity | undefined {
  const { reason, finishedAt } = lastState?.terminated ?? {};
  // `Unknown` is what a node's reboot leaves.
  if (!lastState?.terminated || state?.terminated || reason === "Unknown") return undefined;
  const age = evidence.ageMs(finishedAt) || 0;
  const loops = restartCount >= LOOP_RESTARTS;
  if (reason === "OOMKilled") {
    // Memory fills slowly, so its loop is a long one.
    if (loops && age < HOUR_MS) return "error";
    return age < 24 * HOUR_MS ? "warning" : undefined;
  }
  if (!loops || age > HOUR_MS) return undefined;
  return age < RECOVERY_MS ? "error" : "warning";
}
