import { counted, shellWord, type Finding } from "../model/finding.js";
import { objectName } from "../model/kube.js";
import { gpuLabelsOf, hasGpu, isGpuDaemonSet } from "./gpu-nodes.js";
import { nameSome } from "./name-some.js";
import { troubleOf, type PodEvidence } from "./pod-trouble.js";
import { describePod, isReady, podsOf } from "./pods.js";
import { nodeOf } from "./scheduling.js";
import type { DaemonSet, Node, NodeWorkloads, Pod } from "./types.js";

export interface DaemonSetEvidence extends NodeWorkloads {
  /** With the time, a pod that shows no error is still reported once it has been unready for too long. */
  now?: number;
  /** A pod's events and log, where the caller has read them. */
  about?: (pod: Pod) => PodEvidence | undefined;
}

/**
 * Any failing pod counts. Helm 3's `--wait` forgives `maxUnavailable` of them, so the same mistake passes
 * on a small cluster and hangs on a larger one.
 */
export function daemonSetNotReady(evidence: DaemonSetEvidence): Finding[] {
  return evidence.daemonSets.flatMap((daemonSet): Finding[] => {
    const pods = podsOf(daemonSet, evidence.pods).filter(({ metadata }) => !metadata.deletionTimestamp);
    const failing = pods
      .flatMap((pod) => {
        const trouble = isReady(pod) ? undefined : troubleOf(pod, { now: evidence.now, ...evidence.about?.(pod) });
        return !trouble || trouble.starting ? [] : [{ pod, trouble, node: nodeOf(pod) ?? pod.metadata.name }];
      })
      .sort((a, b) => a.node.localeCompare(b.node));
    const [first] = failing;
    if (!first) return [];

    const names = failing.map(({ node }) => node);
    const gpuless = lackGpus(daemonSet, names, evidence.nodes);
    const where = `${names.length} of ${counted(pods.length, "node")}${gpuless ? ", the ones with no GPU" : ""}`;
    return [
      {
        code: "daemonset-not-ready",
        severity: "error",
        object: `DaemonSet ${objectName(daemonSet)}`,
        message: `is not ready on ${where}: ${nameSome(names)}. On ${first.node}: ${first.trouble.text}`,
        remedy: gpuless
          ? selectorRemedy(evidence.nodes.filter(hasGpu))
          : (first.trouble.remedy ?? describePod(first.pod)),
      },
    ];
  });
}

function lackGpus(daemonSet: DaemonSet, failing: string[], nodes: readonly Node[]): boolean {
  const gpuless = new Set(nodes.filter((node) => !hasGpu(node)).map(({ metadata }) => metadata.name));
  if (!failing.every((name) => gpuless.has(name))) return false;
  // Whatever its name says, a DaemonSet that fails on exactly the nodes with no GPU needs one.
  return isGpuDaemonSet(daemonSet) || (failing.length === gpuless.size && gpuless.size < nodes.length);
}

function selectorRemedy(gpuNodes: Node[]): string {
  const shared = (gpuNodes[0] ? gpuLabelsOf(gpuNodes[0]) : []).find(([key, value]) =>
    gpuNodes.every(({ metadata }) => metadata.labels?.[key] === value),
  );
  const [key, value] = shared ?? ["nvidia.com/gpu.present", "true"];
  const selector = `Run it on GPU nodes only, with nodeSelector: {${key}: ${JSON.stringify(value)}}`;
  if (shared) return selector;
  const names = gpuNodes.map(({ metadata }) => shellWord(metadata.name));
  const targets = names.length > 0 && names.length <= 10 ? names.join(" ") : "NODE";
  return `${selector}, after labelling them: kubectl label node ${targets} ${key}=${value}`;
}
