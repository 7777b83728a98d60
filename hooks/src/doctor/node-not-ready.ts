import { shellWord, type Finding } from "../model/finding.js";
import { hasGpu } from "../workloads/gpu-nodes.js";
import { PATIENCE_MS } from "../workloads/pod-trouble.js";
import { isReady } from "../workloads/pods.js";
import { excerpt, type Evidence } from "./evidence.js";
import { readNodes, readPods } from "./read/pods.js";

/** For one namespace, only the nodes that its pods are on, and those with a GPU. */
export async function nodeNotReady(evidence: Evidence): Promise<Finding[]> {
  const { namespace } = evidence.scope;
  const nodes = (await (namespace ? evidence.optional(readNodes(evidence)) : readNodes(evidence))) ?? [];
  evidence.saw("node", nodes.length);
  const hosts = new Set((await readPods(evidence)).map(({ spec }) => spec.nodeName));
  return nodes.flatMap((node): Finding[] => {
    const { name, creationTimestamp } = node.metadata;
    const ready = node.status?.conditions?.find(({ type }) => type === "Ready");
    if (!ready || isReady(node) || (namespace && !hosts.has(name) && !hasGpu(node))) return [];
    const isJoining = ready.status === "False" && evidence.ageMs(creationTimestamp) < PATIENCE_MS;
    return [
      {
        code: "node-not-ready",
        severity: isJoining || (namespace && !hosts.has(name)) ? "warning" : "error",
        object: `Node ${name}`,
        message: `is not ready: ${excerpt(ready.message ?? ready.reason ?? `Ready is ${ready.status}`)}`,
        remedy: `See more with: kubectl describe node ${shellWord(name)}`,
      },
    ];
  });
}
