import { containersOf, isReady } from "../../workloads/pods.js";
import { isOfHook } from "../../workloads/jobs.js";
import type { Pod } from "../../workloads/types.js";
import { shared } from "../evidence.js";
import { hasCrashed, readOutput, readWorkloads } from "./pods.js";

export interface WorkloadLog {
  title: string;
  pod: Pod;
  log: string;
}

const MOST_WORKLOADS = 100;

function isFailing(pod: Pod): boolean {
  return !isReady(pod) || containersOf(pod).some(hasCrashed);
}

/** An operator that can't do its work may well be Ready. Across a whole cluster, only its name tells it from the rest. */
export const readOperatorLogs = shared(async (evidence): Promise<WorkloadLog[]> => {
  const all = (await readWorkloads(evidence)).filter(({ pods }) => !pods.some(isOfHook));
  const failing = all.filter(({ pods }) => pods.some(isFailing));
  const running = all.filter(
    ({ name, pods }) => !pods.some(isFailing) && (evidence.scope.namespace || /operator|controller|manager/.test(name)),
  );
  const unread = failing.length + running.length - MOST_WORKLOADS;
  if (unread > 0) evidence.gaps.add(`the logs of ${unread} more workloads were not read; narrow it with --namespace`);
  const logs: WorkloadLog[] = [];
  for (const { title, kind, pods } of [...failing, ...running].slice(0, MOST_WORKLOADS)) {
    // Of a Deployment's replicas, only the leader works, and its log is the longest.
    const candidates = kind === "Deployment" && !pods.some(isFailing) ? pods.slice(0, 3) : pods.slice(0, 1);
    const read = candidates.map(async (pod) => {
      const outputs = await Promise.all(containersOf(pod).map((container) => readOutput(evidence, pod, container)));
      return { title, pod, log: outputs.join("\n") };
    });
    logs.push((await Promise.all(read)).reduce((a, b) => (b.log.length > a.log.length ? b : a)));
  }
  if (logs.some(({ log }) => log)) evidence.tried.add("a search of the logs");
  return logs;
});
