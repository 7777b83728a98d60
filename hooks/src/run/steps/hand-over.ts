import type { Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { ownsField } from "../../migration/ownership.js";
import { CARRIED_BY, toolOf } from "../../model/deployer.js";
import type { KubeObject } from "../../model/kube.js";
import type { CarriedReference } from "../../model/observed.js";
import { APPLIED, carrierOf, describeReference } from "../../plan/carried.js";
import { protection, RESOURCE_POLICY, withoutProtection } from "../../plan/hand-over.js";
import { withoutNulls } from "../../plan/prepare.js";
import { deletionForbidden } from "../../plan/resources.js";
import type { RunContext } from "../context.js";
import { objectPath } from "../observe/resources.js";
import { poll } from "../wait.js";
import { applyManifest } from "./apply-resource.js";
import { finalizersOf } from "./prune.js";

export interface Carried {
  reference: CarriedReference;
  live: KubeObject;
}

const FINALIZE_MS = 60_000;

/** Before the deployer sees that the object has left its manifest. */
export function handOver({ cluster, settings }: RunContext, carried: Carried): Promise<void> {
  const changes = { ...protection(carried.live.metadata.annotations), [CARRIED_BY]: carrierOf(settings.me) };
  return annotate(cluster, carried, changes);
}

/** For an object that is in the deployer's manifest again, or that asked to be kept. */
export async function handBack({ cluster }: RunContext, carried: Carried & { templated?: KubeObject }): Promise<void> {
  const { reference, live, templated } = carried;
  if (templated) {
    // Helm 3 takes an existing custom resource into its manifest without writing what the manifest says.
    const metadata = { ...templated.metadata, uid: live.metadata.uid };
    const manifest = withoutNulls({ ...templated, metadata }, undefined) as KubeObject;
    await applyManifest(cluster, objectPath(reference, templated), manifest, "helm").catch(ignoring(404, 409));
  }
  const { annotations, managedFields = [] } = live.metadata;
  const argo = managedFields.filter((entry) => toolOf(entry) === "Argo CD");
  const isTheirs = (key: string): boolean =>
    (key === RESOURCE_POLICY && reference.keep === true) ||
    templated?.metadata.annotations?.[key] !== undefined ||
    argo.some((entry) => ownsField(entry, ["f:metadata", "f:annotations", `f:${key}`]));
  const ours = Object.entries(withoutProtection(annotations)).filter(([key]) => !isTheirs(key));
  return annotate(cluster, carried, { ...Object.fromEntries(ours), [CARRIED_BY]: undefined, [APPLIED]: undefined });
}

/** False when the right to is missing, which is a warning. */
export async function deleteResource(
  { cluster, findings }: RunContext,
  { reference, live }: Carried,
): Promise<boolean> {
  const body = { preconditions: { uid: live.metadata.uid }, propagationPolicy: "Background" };
  try {
    await cluster.text({ method: "DELETE", path: objectPath(reference, live), body });
  } catch (error) {
    if (!isApiError(error, 403, 404, 409)) throw error;
    if (error.code === 403) findings.push(deletionForbidden(reference));
    return error.code !== 403;
  }
  return true;
}

/** One bounded wait for all. A finalizer is its controller's to remove, never crdlift's. */
export async function waitUntilGone(context: RunContext, deleted: readonly Carried[]): Promise<void> {
  const until = Date.now() + Math.min(FINALIZE_MS, (context.deadline - Date.now()) / 2);
  for (const { reference, live } of deleted) {
    const holders = await poll(
      context,
      () => finalizersOf(context.cluster, objectPath(reference, live), live.metadata.uid),
      until,
    );
    if (holders === undefined) continue;
    context.findings.push({
      code: "finalizer-pending",
      severity: "warning",
      object: describeReference(reference),
      message: `has been deleted, and is still held by ${holders}`,
      remedy: "Run the controller that the finalizer belongs to. Removing it by hand skips that controller's clean-up.",
    });
  }
}

async function annotate(
  cluster: Cluster,
  { reference, live }: Carried,
  changes: Record<string, string | undefined>,
): Promise<void> {
  const annotations = Object.fromEntries(Object.entries(changes).map(([key, value]) => [key, value ?? null]));
  const body = { metadata: { uid: live.metadata.uid, annotations } };
  await cluster.mergePatch(objectPath(reference, live), body).catch(ignoring(404));
}
