import type { Cluster } from "../../cluster/cluster.js";
import { isApiError } from "../../cluster/errors.js";
import { pathOf, resourceAt } from "../../cluster/paths.js";
import { COPIED_ANNOTATION } from "../../migration/copy-digests.js";
import { fieldsFrom, membersOf, withoutCollisions } from "../../model/field-set.js";
import { equal } from "../../model/json.js";
import type { KubeObject, ManagedFieldsEntry } from "../../model/kube.js";
import { jsonPatch, unchangedSince, withEntries } from "../../model/patch.js";

export interface Saved {
  plural: string;
  object: KubeObject;
}

const MANAGER = "crdlift-restore";

/** The paths at which an object's content is not what was saved. */
export function differences(saved: KubeObject, live: KubeObject): string[] {
  const content = (object: KubeObject): KubeObject => ({ ...object, apiVersion: "", metadata: { name: "" } });
  return jsonPatch(content(live), content(saved)).map(({ path }) => path.slice(1).replaceAll("/", "."));
}

/** Gives an object its saved content and field owners. Its UID, labels and finalizers stay as they are now. */
export async function restoreObject(cluster: Cluster, { plural, object }: Saved): Promise<void> {
  const resource = resourceAt(object.apiVersion, plural);
  const path = pathOf(resource, object.metadata);
  const query = { fieldManager: MANAGER, fieldValidation: "Strict" };
  const patch = (at: string, from: KubeObject, to: KubeObject): Promise<KubeObject> => {
    const body = [unchangedSince(from.metadata), ...jsonPatch(from, to)];
    return body.length === 1
      ? Promise.resolve(from)
      : cluster.request({ method: "PATCH", patch: "json", path: at, query, body });
  };
  const create = (): Promise<KubeObject> => {
    const { name, namespace, labels, annotations, finalizers, ownerReferences } = object.metadata;
    const body = { ...object, metadata: { name, namespace, labels, annotations, finalizers, ownerReferences } };
    return cluster.request({ method: "POST", path: pathOf(resource, { namespace }), query, body });
  };
  for (let attempt = 0; ; attempt++) {
    try {
      let live = (await cluster.get(path)) ?? (await create());
      const digests = { [COPIED_ANNOTATION]: object.metadata.annotations?.[COPIED_ANNOTATION] };
      const annotations = withEntries(live.metadata.annotations, digests);
      live = await patch(path, live, { ...object, metadata: { ...live.metadata, annotations } });
      // A status that the write above left alone has a subresource.
      if (!equal(live.status, object.status))
        live = await patch(`${path}/status`, live, { ...live, status: object.status });
      const managedFields = ownersAfter(object, live);
      await patch(path, live, { ...live, metadata: { ...live.metadata, managedFields } });
      return;
    } catch (error) {
      if (!isApiError(error, 400, 409, 422) || attempt >= 3) throw error;
      await cluster.sleep(100);
    }
  }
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
