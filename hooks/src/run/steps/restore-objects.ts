import type { Cluster } from "../../cluster/cluster.js";
import { isApiError } from "../../cluster/errors.js";
import { pathOf, resourceAt } from "../../cluster/paths.js";
import { repaired } from "../../migration/managed-fields.js";
import { lostValues } from "../../model/admission.js";
import { equal } from "../../model/json.js";
import type { KubeObject, ManagedFieldsEntry } from "../../model/kube.js";
import { jsonPatch, unchangedSince, type JsonPatchOperation } from "../../model/patch.js";
import { formatPath, valueAt } from "../../model/path.js";
import { shortened } from "../../model/refusals.js";
import { firstFew } from "../../model/users.js";
import type { ObjectRestore } from "../../plan/objects/restored.js";
import { withResets } from "../../plan/planner.js";
import type { RunContext } from "../context.js";
import { Pool } from "../pool.js";

const MANAGER = "crdlift-restore";
const NAMED_FAILURES = 100;

/** Returns those that were not restored. Each run goes on from the last, since what is as saved is not planned again. */
export async function restoreObjects(context: RunContext, objects: ObjectRestore[]): Promise<Set<ObjectRestore>> {
  const { cluster, settings, findings, progress, deadline } = context;
  const left = new Set(objects);
  const pool = new Pool(cluster, settings.concurrency);
  const started = Date.now();
  const restoreOne = async (restore: ObjectRestore): Promise<void> => {
    const failure = await restoreObject(cluster, restore).catch((error: unknown) => {
      if (isApiError(error)) return shortened(error.message);
      throw error;
    });
    const { crd, object } = restore;
    if (failure === undefined) left.delete(restore);
    else if (findings.length < NAMED_FAILURES)
      findings.push({ code: "object-not-written", severity: "error", crd, object, message: failure });
    const done = objects.length - left.size;
    progress.count({
      label: "restoring",
      done,
      total: objects.length,
      rate: (1_000 * done) / (Date.now() - started + 1),
    });
  };
  try {
    for (const restore of objects) {
      if (Date.now() > deadline) break;
      await pool.add(() => restoreOne(restore));
    }
  } finally {
    await pool.drain().finally(() => progress.clear());
  }
  return left;
}

/** Gives an object its saved values and their field owners. Returns what went wrong. */
async function restoreObject(cluster: Cluster, restore: ObjectRestore): Promise<string | undefined> {
  const { crd, object, apiVersion, create, owners } = restore;
  const [name = "", namespace] = object.split("/").reverse();
  const resource = resourceAt(apiVersion, crd.split(".")[0] ?? crd);
  const path = pathOf(resource, { name, namespace });
  const query = { fieldManager: MANAGER, fieldValidation: "Strict" };
  const send = (at: string, resourceVersion: string | undefined, patch: JsonPatchOperation[]): Promise<KubeObject> =>
    cluster.request({
      method: "PATCH",
      patch: "json",
      path: at,
      query,
      body: [unchangedSince({ name, resourceVersion }), ...patch],
    });
  const patch = async (at: string, from: KubeObject, to: KubeObject): Promise<KubeObject> =>
    equal(from, to) ? from : send(at, from.metadata.resourceVersion, jsonPatch(from, to));
  const first = (): Promise<KubeObject> => {
    if (!create) return send(path, restore.live?.resourceVersion, restore.live?.patch ?? []);
    const { labels, annotations, finalizers, ownerReferences } = create.metadata;
    const body = { ...create, metadata: { name, namespace, labels, annotations, finalizers, ownerReferences } };
    return cluster.request({ method: "POST", path: pathOf(resource, { namespace }), query, body });
  };
  let { resets } = restore;
  for (let attempt = 0, live: KubeObject | undefined; ; attempt++) {
    try {
      live = await (live ? patch(path, live, withResets(live, resets)) : first());
      // A status that the write above left alone has a subresource.
      const { status } = create ?? withResets(live, resets);
      live = await patch(`${path}/status`, live, { ...live, status });
      const entries = create?.metadata.managedFields ?? repaired(othersIn(live), owners, undefined);
      await patch(path, live, {
        ...live,
        metadata: { ...live.metadata, managedFields: entries.length > 0 ? entries : [{}] },
      });
      const reply = live;
      const lost = create
        ? lostValues(create, reply)
        : resets.flatMap(({ path, value }) =>
            value !== undefined && valueAt(reply, path) === undefined ? [path] : [],
          );
      return lost.length === 0 ? undefined : `admission changed or removed ${firstFew(lost.map(formatPath), 5)}`;
    } catch (error) {
      if (!isApiError(error, 400, 404, 409, 422) || attempt >= 3) throw error;
      await cluster.sleep(100);
      const now = (live = await cluster.get(path));
      if (!now && !create) return undefined;
      resets = resets.filter(({ path, was, value }) => [was, value].some((one) => equal(one, valueAt(now, path))));
    }
  }
}

function othersIn({ metadata }: KubeObject): ManagedFieldsEntry[] {
  return (metadata.managedFields ?? []).filter(({ manager }) => manager !== MANAGER);
}
