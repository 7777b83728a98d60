import { counted, type Finding, type Severity } from "../model/finding.js";
import { objectName } from "../model/kube.js";
import { advertisesGpu, hasGpu, isGpuDaemonSet } from "../workloads/gpu-nodes.js";
import { nameSome } from "../workloads/name-some.js";
import { selects } from "../workloads/scheduling.js";
import type { DaemonSet, Node, NodeWorkloads } from "../workloads/types.js";

/** What a GPU needs before a pod can ask for it. Several DaemonSets of one role may share the nodes between them. */
const ROLES = [/device-plugin/, /driver/, /toolkit/];

interface Skip {
  severity: Severity;
  /** The DaemonSet that comes nearest to selecting the node. */
  object: string;
  why: string;
}

/** A DaemonSet counts only the nodes that it selects, so it is complete without the others. */
export function gpuNodeSkipped({ daemonSets, nodes }: NodeWorkloads): Finding[] {
  const gpuDaemonSets = daemonSets.filter(isGpuDaemonSet);
  const alike = new Map<string, Skip & { names: string[] }>();
  for (const node of nodes.filter(hasGpu)) {
    const skip = skipOf(node, gpuDaemonSets);
    if (!skip) continue;
    const key = JSON.stringify(skip);
    if (!alike.has(key)) alike.set(key, { ...skip, names: [] });
    alike.get(key)?.names.push(node.metadata.name);
  }
  return [...alike.values()].map(({ severity, object, why, names }) => ({
    code: "gpu-node-skipped",
    severity,
    object,
    message: `does not run on ${counted(names.length, "GPU node")}, ${nameSome(names)}: ${why}`,
    remedy: "If those GPUs are meant to be used, label the nodes to match, or widen the selector.",
  }));
}

function skipOf(node: Node, all: DaemonSet[]): Skip | undefined {
  const skips = (group: DaemonSet[]): boolean => !group.some(({ spec }) => selects(spec.template.spec, node));
  const byRole = ROLES.map((role) => all.filter((daemonSet) => role.test(cluesOf(daemonSet))));
  const [devicePlugins] = byRole;
  const group = [...byRole, all].find((some) => some.length > 0 && skips(some));
  const [nearest] = (group ?? []).toSorted((a, b) => lacking(a, node).length - lacking(b, node).length);
  // The node's own image may bring the driver and the toolkit.
  const isEssential = group === devicePlugins || skips(all);
  if (!nearest || (advertisesGpu(node) && !isEssential)) return undefined;
  const labels = lacking(nearest, node);
  const withOwn = (label: string): string => {
    const own = node.metadata.labels?.[label.split("=", 1)[0] ?? ""];
    return own === undefined ? label : `${label} (the node has ${own || "it empty"})`;
  };
  const isMeant = Object.entries(node.metadata.labels ?? {}).some(
    ([key, value]) => value === "false" && (key.endsWith("deploy.operands") || labels.includes(`${key}=true`)),
  );
  return {
    severity: isEssential && !advertisesGpu(node) && !isMeant ? "error" : "warning",
    object: `DaemonSet ${objectName(nearest)}`,
    why:
      labels.length > 0
        ? `its nodeSelector wants ${labels.map(withOwn).join(", ")}`
        : "its node affinity does not match",
  };
}

function cluesOf({ metadata, spec }: DaemonSet): string {
  return [metadata.name, ...spec.template.spec.containers.map(({ image }) => image)].join(" ");
}

function lacking({ spec }: DaemonSet, { metadata }: Node): string[] {
  return Object.entries(spec.template.spec.nodeSelector ?? {}).flatMap(([key, value]) =>
    metadata.labels?.[key] === value ? [] : `${key}=${value}`,
  );
}
