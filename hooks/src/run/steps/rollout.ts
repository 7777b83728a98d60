import pMap from "p-map";
import type { Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { listAll } from "../../cluster/list.js";
import { pathOf, PODS } from "../../cluster/paths.js";
import { readVersions } from "../../cluster/read-versions.js";
import type { Metadata } from "../../model/kube.js";
import type { ObservedWorkload } from "../../model/observed.js";
import { failures } from "../../model/reading.js";
import type { StepOf } from "../../plan/step.js";
import type { Pod, PodSpec } from "../../workloads/types.js";
import { Outdated, type RunContext } from "../context.js";
import { WORKLOADS } from "../observe/workloads.js";
import { FEW_AT_ONCE } from "../pool.js";
import { waitOnOperator } from "../wait.js";

export interface Rollout {
  metadata: Metadata;
  spec: {
    replicas?: number;
    selector?: { matchLabels?: Record<string, string> };
    template: { spec: PodSpec };
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  };
  status?: Partial<Record<"observedGeneration" | "replicas" | "updatedReplicas" | "availableReplicas", number>>;
}

/** A pod that is still there this long after its grace period is on a node that is down. */
const OVERDUE_MS = 30_000;

/** A workload that is known of but can't be seen has not rolled out. */
export async function waitForRollout(context: RunContext, step: StepOf<"wait-rollout">): Promise<{ waited: boolean }> {
  const { cluster, history } = context;
  const look = async ({ kind, namespace, name, isExpected }: ObservedWorkload): Promise<string | undefined> => {
    try {
      const rollout = await cluster.get<Rollout>(pathOf(WORKLOADS[kind], { namespace, name }));
      if (rollout === undefined) return isExpected ? `there is no ${kind} ${name} in ${namespace}` : undefined;
      const lack = lackOf(rollout) ?? (await terminatingPod(cluster, rollout));
      const isHeld = (rollout.status?.updatedReplicas ?? 0) < (rollout.spec.replicas ?? 1);
      if (lack === undefined && isHeld && !rollout.metadata.deletionTimestamp) history.held.add(`${kind} ${name}`);
      return lack && `${kind} ${name} ${lack}`;
    } catch (error) {
      if (!isApiError(error, 403)) throw error;
      return `${kind} ${name} in ${namespace} can't be seen: allow get on it, as by crdlift.rbac.extraRules`;
    }
  };
  const outcome = await waitOnOperator(context, async () => {
    const lacks = (await pMap(step.workloads, look, FEW_AT_ONCE)).filter(Boolean);
    for (const spec of lacks.length > 0 ? step.webhooks : []) {
      const readings = await readVersions(cluster, spec).catch(ignoring(403));
      if (failures(readings ?? []).length > 0) throw new Outdated("the old operator's webhook has gone");
    }
    return lacks.join("; ") || undefined;
  });
  if (step.wave === "rollout") history.rolledOutAt ??= cluster.now();
  return outcome;
}

/** What a rollout has yet to do by itself. A StatefulSet may leave some pods, or all, for its owner to replace. */
function lackOf({ metadata, spec, status = {} }: Rollout): string | undefined {
  const { observedGeneration = 0, replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status;
  const wanted = spec.replicas ?? 1;
  const held = spec.updateStrategy?.type === "OnDelete" ? wanted : (spec.updateStrategy?.rollingUpdate?.partition ?? 0);
  if (metadata.deletionTimestamp) return undefined;
  if (observedGeneration < (metadata.generation ?? 0)) return "has not begun its rollout";
  if (updatedReplicas < wanted - held) return `has ${updatedReplicas} of ${wanted} pods updated`;
  if (replicas > wanted) return "still has an old pod";
  return availableReplicas < wanted ? `has ${availableReplicas} of ${wanted} pods available` : undefined;
}

/** A Deployment's status stops counting a pod once it is deleted, although the pod runs on through its grace period. */
async function terminatingPod(cluster: Cluster, { metadata, spec }: Rollout): Promise<string | undefined> {
  const labelSelector = Object.entries(spec.selector?.matchLabels ?? {})
    .map((label) => label.join("="))
    .join();
  const path = pathOf(PODS, { namespace: metadata.namespace });
  const pods = (await listAll<Pod>(cluster, path, { labelSelector }).catch(ignoring(403))) ?? [];
  const pod = pods.find(
    ({ metadata: { name, deletionTimestamp = "" }, status }) =>
      name.startsWith(metadata.name.slice(0, 50)) &&
      Date.parse(deletionTimestamp) > cluster.now() - OVERDUE_MS &&
      !["Succeeded", "Failed"].includes(status?.phase ?? ""),
  );
  return pod && `still has the pod ${pod.metadata.name}, which is terminating`;
}
