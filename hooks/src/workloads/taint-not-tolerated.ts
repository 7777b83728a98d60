import { counted, type Finding } from "../model/finding.js";
import { objectName } from "../model/kube.js";
import { hasGpu, isGpuDaemonSet } from "./gpu-nodes.js";
import { nameSome } from "./name-some.js";
import { isReady, podsOf } from "./pods.js";
import { nodeOf, selects } from "./scheduling.js";
import type { DaemonSet, NodeWorkloads, Taint, Toleration } from "./types.js";

/** These come and go with a node's life, and tolerating them is no cure. */
const PASSING = /^(node\.(cloudprovider\.)?kubernetes\.io\/|karpenter\.sh\/|ToBeDeletedByClusterAutoscaler$)/;

/** A DaemonSet does not count the nodes that it skips, so it looks healthy while their GPUs lie unused. */
export function taintNotTolerated(workloads: NodeWorkloads): Finding[] {
  return workloads.daemonSets.filter(isGpuDaemonSet).flatMap((daemonSet): Finding[] => {
    const skipped = skippedNodes(daemonSet, workloads);
    if (skipped.length === 0) return [];
    const taints = new Map(skipped.flatMap((node) => node.taints).map((taint) => [formatTaint(taint), taint]));
    const nodes = `${counted(skipped.length, "GPU node")}, ${nameSome(skipped.map(({ name }) => name))}`;
    return [
      {
        code: "taint-not-tolerated",
        severity: "error",
        object: `DaemonSet ${objectName(daemonSet)}`,
        message: `does not run on ${nodes}: it does not tolerate ${nameSome([...taints.keys()])}`,
        remedy: `Add to its tolerations: ${[...taints.values()].slice(0, 5).map(tolerationFor).join(", ")}`,
      },
    ];
  });
}

function skippedNodes(daemonSet: DaemonSet, { nodes, pods }: NodeWorkloads): { name: string; taints: Taint[] }[] {
  const { spec } = daemonSet.spec.template;
  const served = new Set(podsOf(daemonSet, pods).filter(isReady).map(nodeOf));
  const blocks = (taint: Taint): boolean =>
    taint.effect !== "PreferNoSchedule" &&
    !PASSING.test(taint.key) &&
    !spec.tolerations?.some((toleration) => tolerates(toleration, taint));
  return nodes
    .filter((node) => hasGpu(node) && selects(spec, node) && !served.has(node.metadata.name))
    .map((node) => ({ name: node.metadata.name, taints: node.spec?.taints?.filter(blocks) ?? [] }))
    .filter(({ taints }) => taints.length > 0);
}

function tolerates({ key, operator, value = "", effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === "Exists" || value === (taint.value ?? "");
}

function formatTaint({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ""}:${effect}`;
}

function tolerationFor({ key, value, effect }: Taint): string {
  const match = value ? `operator: Equal, value: ${JSON.stringify(value)}` : "operator: Exists";
  return `{key: ${key}, ${match}, effect: ${effect}}`;
}
