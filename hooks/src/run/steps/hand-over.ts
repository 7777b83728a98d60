import type { Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { APPLIED, describeReference } from "../../model/carried.js";
import { withoutCollisions } from "../../model/field-set.js";
import type { KubeObject } from "../../model/kube.js";
import { valueAt } from "../../model/path.js";
import { isProtected } from "../../model/protection.js";
import { deletionForbidden } from "../../model/refusals.js";
import type { CarriedObject, StepOf } from "../../plan/step.js";
import { Halt, type RunContext } from "../context.js";
import { objectPath } from "../observe/resources.js";
import { poll } from "../wait.js";
import { absorbDeployers, applyManifest } from "./apply-resource.js";
import { finalizersOf } from "./prune.js";

const FINALIZE_MS = 60_000;

/** Rule 9: a run that leaves an object unprotected does not go on. */
export async function handOver({ cluster }: RunContext, step: StepOf<"hand-over">): Promise<void> {
  const reply = await annotate(cluster, step);
  if (reply === undefined || isProtected(reply.metadata.annotations)) return;
  const message = "admission removes the annotations that keep its deployer from deleting it";
  const remedy = "Exempt the object from that webhook or policy.";
  throw new Halt("refused", [
    { code: "admission-changes-value", severity: "error", crd: step.crd, object: step.object, message, remedy },
  ]);
}

/** For an object that a deployer has, or may have, in its manifest again, or that asked to be kept. */
export async function handBack({ cluster }: RunContext, step: StepOf<"hand-back">): Promise<void> {
  const { reference, heir, live } = step;
  const path = objectPath(reference, heir?.manifest ?? live);
  for (let attempt = 0; heir !== undefined; attempt++) {
    try {
      const now = await cluster.get(path);
      if (now?.metadata.uid !== live.metadata.uid || now === undefined) return;
      if (heir.manifest) await absorbDeployers(cluster, path, now, heir.manifest.apiVersion, heir.manager);
      await (heir.manifest
        ? applyManifest(cluster, path, heir.manifest, heir.manager)
        : bequeath(cluster, path, now, heir.manager));
      break;
    } catch (error) {
      if (!isApiError(error, 404, 409) || attempt >= 5) throw error;
    }
  }
  await annotate(cluster, step);
}

/** Leaves no field to the manager that crdlift applied as. What the heir's own apply doesn't have goes. */
async function bequeath(cluster: Cluster, path: string, live: KubeObject, heir: string): Promise<void> {
  const { apiVersion, kind, metadata } = live;
  const { name, namespace, uid, resourceVersion, managedFields = [] } = metadata;
  const ours = managedFields.find(({ fieldsV1 }) => valueAt(fieldsV1, ["f:metadata", "f:annotations", `f:${APPLIED}`]));
  if (ours?.manager === undefined || (ours.manager === heir && ours.operation === "Apply")) return;
  if (managedFields.some(({ manager, operation }) => manager === heir && operation === "Apply")) {
    await applyManifest(cluster, path, { apiVersion, kind, metadata: { name, namespace, uid } }, ours.manager);
    return;
  }
  const renamed = managedFields.map((entry) => (entry === ours ? { ...entry, manager: heir } : entry));
  await cluster.mergePatch(path, { metadata: { resourceVersion, managedFields: withoutCollisions(renamed) } });
}

/** False when the permission is missing, which is a warning. */
export async function deleteResource(
  { cluster, findings }: RunContext,
  { reference, live }: CarriedObject,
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
export async function waitUntilGone(context: RunContext, deleted: readonly CarriedObject[]): Promise<void> {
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

function annotate(cluster: Cluster, step: StepOf<"hand-over" | "hand-back">): Promise<KubeObject | undefined> {
  const { reference, live } = step;
  const annotations = Object.fromEntries(Object.entries(step.annotations).map(([key, value]) => [key, value ?? null]));
  const body = { metadata: { uid: live.metadata.uid, annotations } };
  return cluster.mergePatch(objectPath(reference, live), body).catch(ignoring(404));
}
