import pMap from "p-map";
import { isApiError } from "../../cluster/errors.js";
import { pathOf } from "../../cluster/paths.js";
import type { Metadata } from "../../model/kube.js";
import type { ObservedWorkload } from "../../model/observed.js";
import type { RunContext } from "../context.js";
import { WORKLOADS } from "../observe/workloads.js";
import { FEW_AT_ONCE } from "../pool.js";
import { waitOnOperator } from "../wait.js";

export interface Rollout {
  metadata: Metadata;
  spec: { replicas?: number; updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } } };
  status?: Partial<Record<"observedGeneration" | "replicas" | "updatedReplicas" | "availableReplicas", number>>;
}

/** A workload that is known of but can't be seen has not rolled out. */
export function waitForRollout(context: RunContext, workloads: ObservedWorkload[]): Promise<{ waited: boolean }> {
  const look = async ({ kind, namespace, name, isExpected }: ObservedWorkload): Promise<string | undefined> => {
    try {
      const rollout = await context.cluster.get<Rollout>(pathOf(WORKLOADS[kind], { namespace, name }));
      if (rollout) return stateOf(kind, rollout);
      return isExpected ? `there is no ${kind} ${name} in ${namespace}` : undefined;
    } catch (error) {
      if (!isApiError(error, 403)) throw error;
      return `${kind} ${name} in ${namespace} can't be seen: allow get on it, as by crdlift.rbac.extraRules`;
    }
  };
  return waitOnOperator(
    context,
    async () => (await pMap(workloads, look, FEW_AT_ONCE)).filter(Boolean).join("; ") || undefined,
  );
}

/** What a rollout still lacks; undefined once no old pod is counted and every new one is available. */
function stateOf(kind: string, { metadata, spec, status = {} }: Rollout): string | undefined {
  const { observedGeneration = 0, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status;
  const wanted = spec.replicas ?? 1;
  // A StatefulSet may leave some pods, or all, for its owner to replace.
  const held = spec.updateStrategy?.type === "OnDelete" ? wanted : (spec.updateStrategy?.rollingUpdate?.partition ?? 0);
  const name = `${kind} ${metadata.name}`;
  if (metadata.deletionTimestamp) return undefined;
  if (observedGeneration < (metadata.generation ?? 0)) return `${name} has not begun its rollout`;
  if (updatedReplicas < wanted - held) return `${name} has ${updatedReplicas} of ${wanted} pods updated`;
  if (replicas > wanted) return `${name} still has an old pod`;
  return availableReplicas < wanted ? `${name} has ${availableReplicas} of ${wanted} pods available` : undefined;
}
