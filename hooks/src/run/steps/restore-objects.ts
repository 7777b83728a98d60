import type { Cluster } from "../../cluster/cluster.js";
import { isApiError } from "../../cluster/errors.js";
import { pathOf, resourceAt } from "../../cluster/paths.js";
import { COPIED_ANNOTATION } from "../../migration/copy-digests.js";
import { lostValues } from "../../model/admission.js";
import { fieldsFrom, membersOf, withoutCollisions } from "../../model/field-set.js";
import { equal } from "../../model/json.js";
import type { KubeObject, ManagedFieldsEntry } from "../../model/kube.js";
import { jsonPatch, unchangedSince, type JsonPatchOperation } from "../../model/patch.js";
import { formatPath } from "../../model/path.js";
import { shortened } from "../../model/refusals.js";
import { firstFew } from "../../model/users.js";
import type { ObjectRestore } from "../../plan/commands/restore.js";
import type { RunContext } from "../context.js";
import { contentOf, keyOf, outlineOf, type BackupReader, type Saved } from "../observe/restore.js";
import { Pool } from "../pool.js";

const MANAGER = "crdlift-restore";
const NAMED_FAILURES = 100;

/** Returns those that were not restored. Each run goes on from the last, since what is as saved is not planned again. */
export async function restoreObjects(
  context: RunContext,
  backup: BackupReader,
  objects: ObjectRestore[],
): Promise<Set<ObjectRestore>> {
  const { cluster, settings, findings, progress, deadline } = context;
  const left = new Set(objects);
  const byKey = new Map(objects.map((restore) => [`${restore.crd} ${restore.object}`, restore]));
  const pool = new Pool(cluster, settings.concurrency);
  const started = Date.now();
  const restoreOne = async (saved: Saved, restore: ObjectRestore): Promise<void> => {
    const failure = await restoreObject(cluster, saved, restore.live).catch((error: unknown) => {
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
    for await (const saved of backup.objects()) {
      const restore = byKey.get(keyOf(saved));
      if (Date.now() > deadline) break;
      if (restore) await pool.add(() => restoreOne(saved, restore));
    }
  } finally {
    await pool.drain().finally(() => progress.clear());
  }
  return left;
}

/** Gives an object its saved content and field owners; its UID, labels and finalizers stay. Returns what went wrong. */
async function restoreObject(
  cluster: Cluster,
  { plural, object }: Saved,
  planned: ObjectRestore["live"],
): Promise<string | undefined> {
  const resource = resourceAt(object.apiVersion, plural);
  const path = pathOf(resource, object.metadata);
  const query = { fieldManager: MANAGER, fieldValidation: "Strict" };
  const send = (at: string, body: JsonPatchOperation[]): Promise<KubeObject> =>
    cluster.request({ method: "PATCH", patch: "json", path: at, query, body });
  const patch = async (at: string, from: KubeObject, to: KubeObject): Promise<KubeObject> =>
    equal(from, to) ? from : send(at, [unchangedSince(from.metadata), ...jsonPatch(from, to)]);
  const create = (): Promise<KubeObject> => {
    const { name, namespace, labels, annotations, finalizers, ownerReferences } = object.metadata;
    const body = { ...object, metadata: { name, namespace, labels, annotations, finalizers, ownerReferences } };
    return cluster.request({ method: "POST", path: pathOf(resource, { namespace }), query, body });
  };
  for (let attempt = 0, outline = planned; ; attempt++) {
    try {
      let live = await (outline ? send(path, overwriting(outline, object)) : create());
      // A status that the write above left alone has a subresource.
      if (!equal(live.status, object.status))
        live = await patch(`${path}/status`, live, { ...live, status: object.status });
      await patch(path, live, { ...live, metadata: { ...live.metadata, managedFields: ownersAfter(object, live) } });
      const lost = lostValues(object, live).map(formatPath);
      return lost.length === 0 ? undefined : `admission changed or removed ${firstFew(lost, 5)}`;
    } catch (error) {
      if (!isApiError(error, 400, 404, 409, 422) || attempt >= 3) throw error;
      await cluster.sleep(100);
      const live = await cluster.get(path);
      outline = live && outlineOf(live);
    }
  }
}

function overwriting(live: NonNullable<ObjectRestore["live"]>, saved: KubeObject): JsonPatchOperation[] {
  const digests = saved.metadata.annotations?.[COPIED_ANNOTATION];
  // Stand-ins for what the object holds: they only have to differ from what is saved.
  const before = {
    ...Object.fromEntries(live.keys.map((key) => [key, [null]])),
    metadata: {
      annotations: live.hasAnnotations ? { [COPIED_ANNOTATION]: live.hasDigests ? "" : undefined } : undefined,
    },
  };
  const annotations = live.hasAnnotations || digests ? { [COPIED_ANNOTATION]: digests } : undefined;
  const condition = unchangedSince({ name: "", resourceVersion: live.resourceVersion });
  return [condition, ...jsonPatch(before, { ...contentOf(saved), metadata: { annotations } })];
}

/** Content belongs to whoever owned it then, and metadata to whoever does now, or else did then. */
function ownersAfter(saved: KubeObject, live: KubeObject): ManagedFieldsEntry[] | undefined {
  const current = live.metadata.managedFields ?? [];
  const isRecreated = saved.metadata.uid !== live.metadata.uid && current.every(({ manager }) => manager === MANAGER);
  const part = (entries: ManagedFieldsEntry[], ofMetadata: boolean): ManagedFieldsEntry[] =>
    entries.flatMap((entry) => {
      const members = membersOf(entry.fieldsV1).filter(([top]) => (top === "f:metadata") === ofMetadata);
      return members.length === 0 || entry.manager === MANAGER ? [] : [{ ...entry, fieldsV1: fieldsFrom(members) }];
    });
  const earlier = saved.metadata.managedFields ?? [];
  const entries = withoutCollisions([...part(earlier, false), ...part(isRecreated ? earlier : current, true)]);
  return entries.length > 0 ? entries : live.metadata.managedFields;
}
