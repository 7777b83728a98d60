import type { Node, NodeSelectorTerm, Pod, PodSpec, Requirement } from "./types.js";

/** Whether the pod's selector and required affinity accept the node. Taints are another matter. */
export function selects(spec: PodSpec, { metadata: { name, labels = {} } }: Node): boolean {
  const accepts = ({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm): boolean =>
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => meets(labels[requirement.key], requirement)) &&
    matchFields.every((requirement) => meets(name, requirement));
  const selected = Object.entries(spec.nodeSelector ?? {}).every(([key, value]) => labels[key] === value);
  return selected && (termsOf(spec)?.some(accepts) ?? true);
}

/** Until it is scheduled, a DaemonSet's pod names its node only in its affinity. */
export function nodeOf({ spec }: Pod): string | undefined {
  return spec.nodeName ?? termsOf(spec)?.[0]?.matchFields?.[0]?.values?.[0];
}

function termsOf({ affinity }: PodSpec): NodeSelectorTerm[] | undefined {
  return affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
}

function meets(value: string | undefined, { operator, values = [] }: Requirement): boolean {
  if (value === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  if (operator === "In" || operator === "NotIn") return values.includes(value) === (operator === "In");
  if (operator === "Gt") return Number(value) > Number(values[0]);
  if (operator === "Lt") return Number(value) < Number(values[0]);
  return operator === "Exists";
}
