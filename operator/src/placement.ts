import { GPU_LABELS } from "../../hooks/src/workloads/gpu-nodes.js";
import type { NodeSelectorTerm, Requirement } from "../../hooks/src/workloads/types.js";
import type { Owner } from "./api.js";

export interface Refusal {
  reason: string;
  message: string;
}

const MOST_ALTERNATIVES = 64;

/** Two device plugins can't share a node. A pool comes before a policy, then the longer selector, then the name. */
export function byPrecedence(a: Owner, b: Owner): number {
  const length = (owner: Owner): number => Object.keys(owner.spec.nodeSelector ?? {}).length;
  const rank = (owner: Owner): number => (owner.kind === "GpuNodePool" ? 0 : 1);
  return rank(a) - rank(b) || length(b) - length(a) || (a.metadata.name < b.metadata.name ? -1 : 1);
}

/**
 * The node affinity for "has a GPU, and is not selected by any of `earlier`". A selector is a conjunction,
 * so its negation has one alternative for each label, and those of several selectors multiply.
 */
export function nodeTerms(owner: Owner, earlier: readonly Owner[]): NodeSelectorTerm[] | Refusal {
  const own = owner.spec.nodeSelector ?? {};
  let alternatives: Requirement[][] = [[]];
  for (const other of earlier) {
    const labels = Object.entries(other.spec.nodeSelector ?? {});
    if (labels.some(([key, value]) => Object.hasOwn(own, key) && own[key] !== value)) continue;
    const escapes = labels.filter(([key]) => !Object.hasOwn(own, key));
    if (escapes.length === 0) {
      return {
        reason: "Shadowed",
        message: `${other.kind} ${other.metadata.name} takes every node that this selects.`,
      };
    }
    alternatives = alternatives.flatMap((alternative) => excluding(alternative, escapes));
    if (alternatives.length > MOST_ALTERNATIVES) {
      const message = "Too many other selectors overlap this one. Select each pool by one label, or by a shared key.";
      return { reason: "SelectorsTooComplex", message };
    }
  }
  return Object.entries(GPU_LABELS).flatMap(([key, value]) =>
    alternatives.map((alternative) => ({
      matchExpressions: [{ key, operator: "In", values: [value] }, ...alternative],
    })),
  );
}

function excluding(alternative: Requirement[], labels: [string, string][]): Requirement[][] {
  const already = labels.some(([key, value]) => alternative.some((r) => r.key === key && r.values?.includes(value)));
  if (already) return [alternative];
  return labels.map(([key, value]) => [...alternative, { key, operator: "NotIn", values: [value] }]);
}
