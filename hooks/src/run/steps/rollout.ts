import type { Cluster } from "../../cluster/cluster.js";
import { listAll } from "../../cluster/list.js";
import { pathOf, type Resource } from "../../cluster/paths.js";
import { INSTANCE_LABEL, type Self } from "../../model/deployer.js";
import type { Metadata } from "../../model/kube.js";
import type { Workload } from "../../model/settings.js";
import type { RunContext } from "../context.js";
import { waitOnOperator } from "../wait.js";

export interface Rollout {
  metadata: Metadata;
  spec: { replicas?: number; updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } } };
  status?: Partial<Record<"observedGeneration" | "replicas" | "updatedReplicas" | "availableReplicas", number>>;
}

/** Never DaemonSets: one sick node must block nothing. */
export const WORKLOADS: Record<Workload["kind"], Resource> = {
  Deployment: { group: "apps", version: "v1", plural: "deployments" },
  StatefulSet: { group: "apps", version: "v1", plural: "statefulsets" },
};

export function waitForRollout(context: RunContext, self: Self): Promise<{ waited: boolean }> {
  const { cluster, settings } = context;
  return waitOnOperator(context, async () => {
    const states =
      settings.waitFor.length > 0 ? await named(cluster, self, settings.waitFor) : await labelled(cluster, self);
    return states.filter(Boolean).join("; ") || undefined;
  });
}

function named(cluster: Cluster, { namespace }: Self, workloads: Workload[]): Promise<(string | undefined)[]> {
  return Promise.all(
    workloads.map(async ({ kind, name }) => {
      const rollout = await cluster.get<Rollout>(pathOf(WORKLOADS[kind], { namespace, name }));
      return rollout ? stateOf(kind, rollout) : `there is no ${kind} ${name} in ${namespace}`;
    }),
  );
}

async function labelled(
  cluster: Cluster,
  { namespace, release = "", applications }: Self,
): Promise<(string | undefined)[]> {
  // Argo CD 2 writes its Application's name over the release's.
  const names = [release, ...applications].filter((name) => /^[\w.-]{1,63}$/.test(name));
  if (names.length === 0) return [];
  const labelSelector = `${INSTANCE_LABEL} in (${names.join(",")})`;
  const states = Object.entries(WORKLOADS).map(async ([kind, resource]) => {
    const rollouts = await listAll<Rollout>(cluster, pathOf(resource, { namespace }), { labelSelector });
    return rollouts.map((rollout) => stateOf(kind, rollout));
  });
  return (await Promise.all(states)).flat();
}

/** What a rollout still lacks; undefined once no old pod is counted and every new one is available. */
export function stateOf(kind: string, { metadata, spec, status = {} }: Rollout): string | undefined {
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
