import { FIELD_MANAGER, type Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { pathOf, resourceOf } from "../../cluster/paths.js";
import { put } from "../../migration/edit.js";
import { describeMutators, lostValues } from "../../model/admission.js";
import { conditionsOf, meetsCondition } from "../../model/carried.js";
import { LAST_APPLIED, toolOf } from "../../model/deployer.js";
import { withoutCollisions } from "../../model/field-set.js";
import type { Finding } from "../../model/finding.js";
import { hideIn } from "../../model/hidden.js";
import { childrenIn, clone, isObject, type Json } from "../../model/json.js";
import type { KubeObject, ManagedFieldsEntry } from "../../model/kube.js";
import { jsonPatch, unchangedSince } from "../../model/patch.js";
import { formatPath, valueAt, type Path } from "../../model/path.js";
import { shortened } from "../../model/refusals.js";
import { firstFew } from "../../model/users.js";
import type { StepOf } from "../../plan/step.js";
import type { RunBackup } from "../backup/run-backup.js";
import { Halt, type RunContext } from "../context.js";
import { objectPath } from "../observe/resources.js";
import { waitOnOperator } from "../wait.js";
import { AdmissionLoss, ObjectWriter } from "./write-object.js";

type Apply = StepOf<"apply-resource">;

export async function applyResource(context: RunContext, step: Apply, backup: RunBackup): Promise<void> {
  const { cluster, findings } = context;
  const { reference, manifest, manager, crd, object } = step;
  const path = objectPath(reference);
  const attempt = async (): Promise<string | undefined> => {
    try {
      const live = await cluster.get(path);
      if (live?.metadata.deletionTimestamp) return `${object} is still being deleted`;
      if (live && step.admission.mutating.length > 0) await checkAdmission(cluster, step, live);
      if (live) await absorbDeployers(cluster, path, live, manifest.apiVersion, manager);
      if (live) await finishMigration(context, step, backup);
      findings.push(...unapplied(step, await applyManifest(cluster, path, manifest, manager)));
      return undefined;
    } catch (error) {
      if (error instanceof AdmissionLoss)
        throw new Halt("refused", [{ ...error.finding, severity: "error", crd, object }]);
      if (isPassing(error)) return `${object}: ${shortened(error.message)}`;
      throw new Halt("refused", [resourceRejected(step, error)]);
    }
  };
  await waitOnOperator(context, attempt, crd);
}

/** The operator's webhooks may answer a little later than its pod turns ready. */
export function isPassing(error: unknown): error is Error {
  return (
    isApiError(error, 409) || (isApiError(error) && /failed calling webhook|conversion webhook/.test(error.message))
  );
}

/** Throws an error that is not the resource's fault. */
export function resourceRejected({ crd, object, reference }: Apply, error: unknown): Finding {
  // A value of the wrong type is a 500 to an apply.
  if (!isApiError(error) || (error.code >= 429 && !error.message.includes("typed patch"))) throw error;
  // The server's message may quote the data.
  const isSecret = reference.kind === "Secret" && error.code !== 403;
  const message = isSecret ? `is rejected, with HTTP ${error.code}` : shortened(error.message);
  return { code: "resource-rejected", severity: "error", crd, object, message };
}

/** Rule 10. What the manifest leaves to others must survive a write, and an empty patch shows whether it would. */
async function checkAdmission(
  cluster: Cluster,
  { reference, manifest, admission }: Apply,
  live: KubeObject,
): Promise<void> {
  const reply = await cluster.mergePatch(objectPath(reference), {}, { dryRun: "All" }).catch(ignoring(400, 403, 422));
  if (reply === undefined || reply.metadata.resourceVersion !== live.metadata.resourceVersion) return;
  const lost = lostValues(live, reply).filter(
    (path) => valueAt(manifest, path) === undefined && valueAt(live, path) && isSetByOthers(live, path),
  );
  if (lost.length > 0) throw new AdmissionLoss(lost, admission);
}

/** Whether a manager that is no deployer owns the field or, for one in a list, something in that list. */
function isSetByOthers({ metadata }: KubeObject, path: Path): boolean {
  const firstIndex = path.findIndex((segment) => typeof segment === "number");
  const fields = (firstIndex < 0 ? path : path.slice(0, firstIndex)).map((key) => `f:${key}`);
  return (metadata.managedFields ?? []).some(
    (entry) => toolOf(entry) === undefined && !entry.subresource && valueAt(entry.fieldsV1, fields) !== undefined,
  );
}

/** The manifest stays in the chart, so nothing is lost; but the object is not what the chart says. */
function unapplied({ manifest, admission, crd, object }: Apply, reply: KubeObject): Finding[] {
  const sent = { ...manifest, status: undefined, stringData: undefined };
  const lost = lostValues(sent, reply).filter((path) => valueAt(sent, path) && valueAt(reply, path) === undefined);
  if (admission.mutating.length === 0 || lost.length === 0) return [];
  const message = `${describeMutators(admission)} removed ${firstFew(lost.map(formatPath), 5)} from what was applied`;
  return [{ code: "admission-changes-value", severity: "warning", crd, object, message }];
}

/** An apply that removes the last field of an object makes it null, which the server then refuses. So empty it first. */
export async function applyManifest(
  cluster: Cluster,
  path: string,
  manifest: KubeObject,
  manager: string,
): Promise<KubeObject> {
  const apply = (): Promise<KubeObject> =>
    cluster.apply(path, manifest, { fieldManager: manager, fieldValidation: "Strict" });
  try {
    return await apply();
  } catch (error) {
    const causes = isApiError(error, 422) ? (error.status.details?.causes ?? []) : [];
    const nulled = causes
      .filter(({ message }) => message?.startsWith('Invalid value: "null"'))
      .map(({ field }) => field);
    const live = nulled.length > 0 ? await cluster.get(path) : undefined;
    const paths = containersIn(live).filter((at) => nulled.includes(formatPath(at)));
    if (live === undefined || paths.length === 0) throw error;
    const emptied = clone(live);
    for (const at of paths) put(emptied, at, Array.isArray(valueAt(live, at)) ? [] : {});
    const body = [unchangedSince(live.metadata), ...jsonPatch(live, emptied)];
    await cluster.text({ method: "PATCH", patch: "json", path, body, query: { fieldManager: FIELD_MANAGER } });
    return apply();
  }
}

function containersIn(value: Json | undefined, at: Path = []): Path[] {
  if (!isObject(value) && !Array.isArray(value)) return [];
  return [at, ...childrenIn(value).flatMap(([segment, child]) => containersIn(child, [...at, segment]))];
}

export async function waitForCondition(
  context: RunContext,
  { reference, condition, object, crd }: StepOf<"wait-condition">,
): Promise<void> {
  const probe = async (): Promise<string | undefined> => {
    const live = await context.cluster.get(objectPath(reference));
    if (meetsCondition(live, condition)) return undefined;
    const reason = conditionsOf(live).find(({ type }) => type === condition.split("=")[0])?.message;
    return `${object} is not ${condition}${reason ? `: ${shortened(hideIn(reason, { ...live, status: undefined }))}` : ""}`;
  };
  await waitOnOperator(context, probe, crd);
}

/** An apply removes only what its own manager set. So that manager inherits what earlier deployers set. */
export async function absorbDeployers(
  cluster: Cluster,
  path: string,
  live: KubeObject,
  apiVersion: string,
  manager: string,
): Promise<void> {
  const { managedFields = [], resourceVersion, annotations } = live.metadata;
  const isEarlier = (entry: ManagedFieldsEntry): boolean =>
    toolOf(entry) !== undefined && !(entry.manager === manager && entry.operation === "Apply");
  if (!managedFields.some(isEarlier)) return;
  const inherited = managedFields.map((entry) =>
    isEarlier(entry) ? { ...entry, manager, operation: "Apply", apiVersion } : entry,
  );
  const metadata = {
    resourceVersion,
    managedFields: withoutCollisions(inherited),
    annotations: annotations?.[LAST_APPLIED] === undefined ? undefined : { [LAST_APPLIED]: null },
  };
  await cluster.mergePatch(path, { metadata });
}

async function finishMigration(context: RunContext, { pass, reference }: Apply, backup: RunBackup): Promise<void> {
  const view = pass?.upgrade.view;
  if (!pass || !view) return;
  const stored = await context.cluster.get(pathOf(resourceOf(pass.upgrade.live.spec, view.version), reference));
  if (stored) await new ObjectWriter(context, pass, view, backup).write(stored, false);
}
