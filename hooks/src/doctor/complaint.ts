import type { Severity } from "../model/finding.js";
import { containersOf, isReady } from "../workloads/pods.js";
import type { Pod } from "../workloads/types.js";
import { isLooping } from "./crash-loop.js";
import type { Evidence } from "./evidence.js";

/** At each start, operators ask once for what they can do without. After a restart, the log has two starts in it. */
export function severityOfComplaint(evidence: Evidence, pod: Pod, times: number): Severity {
  const containers = containersOf(pod);
  const starts = containers.some(({ lastState }) => lastState?.terminated) ? 2 : 1;
  const isUnwell = !isReady(pod) || containers.some((container) => isLooping(evidence, container));
  return isUnwell || times > starts ? "error" : "warning";
}
