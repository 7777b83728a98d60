import { ignoring } from "../../cluster/errors.js";
import { HELM_NAME, INSTANCE_LABEL } from "../../model/deployer.js";
import { objectName, type Condition, type Metadata } from "../../model/kube.js";
import type { PodSpec } from "../../workloads/types.js";
import { shared, type Evidence } from "../evidence.js";

/** A Deployment, StatefulSet, DaemonSet or Job. */
export type Controller = {
  kind: string;
  metadata: Metadata;
  spec: { replicas?: number; suspend?: boolean; template: { metadata?: Pick<Metadata, "labels">; spec?: PodSpec } };
  status?: {
    conditions?: Condition[];
    readyReplicas?: number;
    unavailableReplicas?: number;
    desiredNumberScheduled?: number;
    numberReady?: number;
    active?: number;
  };
};

const KINDS = { Deployment: "apps/v1", StatefulSet: "apps/v1", DaemonSet: "apps/v1", Job: "batch/v1" };

/** By title, such as `Deployment gpu/operator`. Other releases' are among them. */
export const readControllers = shared(async (evidence): Promise<Map<string, Controller>> => {
  const controllers = new Map<string, Controller>();
  for (const [kind, apiVersion] of Object.entries(KINDS)) {
    const plural = `${kind.toLowerCase()}s`;
    const items = await evidence.list<Controller>(apiVersion, plural).catch(ignoring(403));
    if (!items) evidence.gaps.add(`no permission to list ${plural}, so one that lacks pods would be missed`);
    for (const item of items ?? []) controllers.set(`${kind} ${objectName(item)}`, { ...item, kind });
  }
  return controllers;
});

/** What an operator makes carries labels of its own choosing, so it is never taken for another release's. */
export function isInScope({ scope: { release } }: Evidence, { kind, metadata, spec }: Controller): boolean {
  const byHelm = metadata.annotations?.[HELM_NAME];
  if (!release || byHelm !== undefined) return !release || byHelm === release;
  // Argo CD may put its Application's name on the object, but leaves the pods' labels alone.
  const labelled = [metadata, spec.template.metadata].flatMap((part) => part?.labels?.[INSTANCE_LABEL] ?? []);
  const isOperand = kind === "DaemonSet" || (kind !== "Job" && metadata.ownerReferences !== undefined);
  return isOperand || labelled.length === 0 || labelled.includes(release);
}
