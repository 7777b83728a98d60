import { errorIn } from "../../workloads/log-error.js";
import { troubledContainer, type PodEvidence } from "../../workloads/pod-trouble.js";
import { exitOf } from "../../workloads/pods.js";
import type { ContainerStatus, Pod } from "../../workloads/types.js";
import type { Evidence } from "../evidence.js";
import { warningsAbout } from "./events.js";
import { readLog } from "./pods.js";
import { withoutTenantStrings } from "./tenants.js";

export async function readPodEvidence(
  evidence: Evidence,
  pod: Pod,
  container = troubledContainer(pod),
): Promise<PodEvidence> {
  const warnings = await warningsAbout(evidence, pod);
  const log = container && (await lastLog(evidence, pod, container));
  const error = errorIn(log);
  const shown = error && (await withoutTenantStrings(evidence, error));
  return { now: evidence.cluster.now(), warnings, log: shown === error ? log : shown };
}

/** The log of the run that ended, where one has. */
async function lastLog(evidence: Evidence, pod: Pod, container: ContainerStatus): Promise<string | undefined> {
  if (!container.state?.running && !exitOf(container)) return undefined;
  const hasRestarted = container.lastState?.terminated && !container.state?.terminated;
  const previous = hasRestarted ? await readLog(evidence, pod, container, true) : "";
  return previous || readLog(evidence, pod, container, false);
}
