import { isApiError } from "../cluster/errors.js";
import { HELM_NAME } from "../model/deployer.js";
import type { Finding } from "../model/finding.js";
import { daemonSetNotReady } from "../workloads/daemonset-not-ready.js";
import { isGpuDaemonSet } from "../workloads/gpu-nodes.js";
import { troubleOf, type PodEvidence } from "../workloads/pod-trouble.js";
import { isReady, podsOf } from "../workloads/pods.js";
import { nodeOf } from "../workloads/scheduling.js";
import { taintNotTolerated } from "../workloads/taint-not-tolerated.js";
import type { DaemonSet, NodeWorkloads, Pod } from "../workloads/types.js";
import { shared, type Evidence } from "./evidence.js";
import { gpuNodeSkipped } from "./gpu-node-skipped.js";
import { warningsAbout } from "./read/events.js";
import { readNodes, readPods } from "./read/pods.js";
import { readPodEvidence } from "./read/trouble.js";

/** The DaemonSet checks are pure, since the operator runs some too. This reads what they need. */
const readDaemonSets = shared(async (evidence): Promise<NodeWorkloads> => {
  const { release } = evidence.scope;
  const daemonSets = (await evidence.list<DaemonSet>("apps/v1", "daemonsets")).filter(
    ({ metadata }) => !release || (metadata.annotations?.[HELM_NAME] ?? release) === release,
  );
  if (daemonSets.length === 0) return { daemonSets, pods: [], nodes: [] };
  const nodes = await readNodes(evidence).catch((error: unknown) => {
    if (!isApiError(error, 403)) throw error;
    if (daemonSets.some(isGpuDaemonSet))
      evidence.gaps.add("no permission to list nodes, so GPUs and taints are unknown");
    return [];
  });
  return { daemonSets, pods: await readPods(evidence), nodes };
});

export async function checkReadiness(evidence: Evidence): Promise<Finding[]> {
  const workloads = await readDaemonSets(evidence);
  const now = evidence.cluster.now();
  const known = new Map<Pod, PodEvidence>();
  for (const daemonSet of workloads.daemonSets) {
    const unready = podsOf(daemonSet, workloads.pods)
      .filter((pod) => !isReady(pod))
      .sort((a, b) => (nodeOf(a) ?? "").localeCompare(nodeOf(b) ?? ""));
    for (const pod of unready) known.set(pod, { now, warnings: await warningsAbout(evidence, pod) });
    // Only the first is quoted, so one log is enough.
    const quoted = unready.find((pod) => !troubleOf(pod, known.get(pod)).starting);
    if (quoted) known.set(quoted, await readPodEvidence(evidence, quoted));
  }
  return daemonSetNotReady({ ...workloads, now, about: (pod) => known.get(pod) });
}

export async function checkTaints(evidence: Evidence): Promise<Finding[]> {
  return taintNotTolerated(await readDaemonSets(evidence));
}

export async function checkGpuNodes(evidence: Evidence): Promise<Finding[]> {
  return gpuNodeSkipped(await readDaemonSets(evidence));
}
