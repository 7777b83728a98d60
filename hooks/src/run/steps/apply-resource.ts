import { FIELD_MANAGER, type Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { pathOf, resourceOf } from "../../cluster/paths.js";
import { put } from "../../migration/edit.js";
import { LAST_APPLIED, toolOf } from "../../model/deployer.js";
import { withoutCollisions } from "../../model/field-set.js";
import { clone, isObject, type Json } from "../../model/json.js";
import type { KubeObject, ManagedFieldsEntry } from "../../model/kube.js";
import { jsonPatch, unchangedSince } from "../../model/patch.js";
import { formatPath, valueAt, type Path } from "../../model/path.js";
import type { StepOf } from "../../model/step.js";
import { conditionsOf, meetsCondition } from "../../plan/carried.js";
import { Halt, type RunContext } from "../context.js";
import { objectPath } from "../observe/resources.js";
import { waitOnOperator } from "../wait.js";
import type { UpgradeBackup } from "./backup.js";
import { shortened } from "./write-crd.js";
import { ObjectWriter } from "./write-object.js";

type Apply = StepOf<"apply-resource">;

export async function applyResource(context: RunContext, step: Apply, backup: UpgradeBackup): Promise<void> {
  const { reference, manifest, manager, crd, object } = step;
  const attempt = async (): Promise<string | undefined> => {
    try {
      const live = await context.cluster.get(objectPath(reference));
      if (live?.metadata.deletionTimestamp) return `${object} is still being deleted`;
      if (live) await absorbDeployers(context, step, live);
      if (live) await finishMigration(context, step, backup);
      await applyManifest(context.cluster, objectPath(reference), manifest, manager);
      return undefined;
    } catch (error) {
      // The operator's admission webhook may answer a little later than its pod turns ready.
      if (isApiError(error, 409) || (isApiError(error) && error.message.includes("failed calling webhook"))) {
        return `${object}: ${shortened(error.message)}`;
      }
      // A value of the wrong type is a 500 to an apply.
      if (!isApiError(error) || (error.code >= 429 && !error.message.includes("typed patch"))) throw error;
      // The server's message may quote the data.
      const message =
        reference.kind === "Secret" && error.code !== 403
          ? `is rejected, with HTTP ${error.code}`
          : shortened(error.message);
      throw new Halt("refused", [{ code: "resource-rejected", severity: "error", crd, object, message }]);
    }
  };
  await waitOnOperator(context, attempt, crd);
}

/** An apply that removes the last field of an object makes it null, which the server then refuses. So empty it first. */
export async function applyManifest(
  cluster: Cluster,
  path: string,
  manifest: KubeObject,
  manager: string,
): Promise<void> {
  const apply = (): Promise<unknown> =>
    cluster.apply(path, manifest, { fieldManager: manager, fieldValidation: "Strict" });
  try {
    await apply();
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
    await apply();
  }
}

function containersIn(value: Json | undefined, at: Path = []): Path[] {
  if (!isObject(value) && !Array.isArray(value)) return [];
  const children = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
  return [at, ...children.flatMap(([segment, child]) => containersIn(child, [...at, segment]))];
}

export async function waitForCondition(
  context: RunContext,
  { reference, condition, object, crd }: StepOf<"wait-condition">,
): Promise<void> {
  const probe = async (): Promise<string | undefined> => {
    const live = await context.cluster.get(objectPath(reference));
    if (meetsCondition(live, condition)) return undefined;
    const reason = conditionsOf(live).find(({ type }) => type === condition.split("=")[0])?.message;
    return `${object} is not ${condition}${reason ? `: ${shortened(reason)}` : ""}`;
  };
  await waitOnOperator(context, probe, crd);
}

/** An apply removes only what its own manager set. So that manager inherits what earlier deployers set. */
async function absorbDeployers(
  { cluster }: RunContext,
  { reference, manifest, manager }: Apply,
  live: KubeObject,
): Promise<void> {
  const { managedFields = [], resourceVersion, annotations } = live.metadata;
  const isEarlier = (entry: ManagedFieldsEntry): boolean =>
    toolOf(entry) !== undefined && !(entry.manager === manager && entry.operation === "Apply");
  if (!managedFields.some(isEarlier)) return;
  const inherited = managedFields.map((entry) =>
    isEarlier(entry) ? { ...entry, manager, operation: "Apply", apiVersion: manifest.apiVersion } : entry,
  );
  const metadata = {
    resourceVersion,
    managedFields: withoutCollisions(inherited),
    annotations: annotations?.[LAST_APPLIED] === undefined ? undefined : { [LAST_APPLIED]: null },
  };
  await cluster.mergePatch(objectPath(reference), { metadata });
}

/** Nobody owns a copied field until the move is finished, and until then no apply could remove it. */
async function finishMigration(
  { cluster }: RunContext,
  { course, reference, stage }: Apply,
  backup: UpgradeBackup,
): Promise<void> {
  const view = course?.view;
  if (!course || !view?.migrator || stage === "prepare" || course.standing.kind === "peer") return;
  const stored = await cluster
    .request({ path: pathOf(resourceOf(course.live.spec, view.version), reference) })
    .catch(ignoring(404));
  const pass = { course, revision: "finish", changesStatus: true } as const;
  if (stored) await new ObjectWriter(cluster, pass, view, backup).write(stored, false);
}
