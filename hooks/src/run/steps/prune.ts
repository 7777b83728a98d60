import { FIELD_MANAGER, type Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { crdPath } from "../../cluster/paths.js";
import type { Crd, CrdSpec } from "../../model/crd.js";
import { unchangedSince } from "../../model/patch.js";
import { LEAST_SETTLE_MS, sameHook } from "../../model/settings.js";
import { closedToCreates, withoutFences } from "../../plan/planner.js";
import { Outdated, type RunContext } from "../context.js";
import { countObjects } from "../observe/objects.js";
import { poll } from "../wait.js";
import { editRecord } from "./write-crd.js";

const DELETION_MS = 30_000;

/** Deleting a CRD deletes its objects, and can't be made to depend on there being none. So it is closed before the last look. */
export async function deleteEmptyCrd(context: RunContext, live: Crd): Promise<void> {
  const { cluster } = context;
  const { name, uid } = live.metadata;
  const closed = await replaceSpec(cluster, live, closedToCreates(withoutFences(live.spec)));
  const { resourceVersion } = closed.metadata;
  await cluster.sleep(LEAST_SETTLE_MS);
  if ((await countObjects(cluster, live))?.count !== 0) {
    await replaceSpec(cluster, closed, withoutFences(live.spec));
    throw new Outdated(`${name} has objects again`);
  }
  try {
    await cluster.text({ method: "DELETE", path: crdPath(name), body: { preconditions: { uid, resourceVersion } } });
  } catch (error) {
    if (isApiError(error, 409)) throw new Outdated(`${name} keeps changing`);
    if (!isApiError(error, 404)) throw error;
  }
  const holders = await poll(context, () => finalizersOf(cluster, crdPath(name), uid), Date.now() + DELETION_MS);
  if (holders === undefined) return;
  context.findings.push({
    code: "finalizer-pending",
    severity: "warning",
    crd: name,
    message: `is held by ${holders}`,
  });
}

function replaceSpec(cluster: Cluster, { metadata }: Crd, value: CrdSpec): Promise<Crd> {
  const body = [unchangedSince(metadata), { op: "replace", path: "/spec", value }];
  const request = {
    method: "PATCH",
    patch: "json",
    path: crdPath(metadata.name),
    query: { fieldManager: FIELD_MANAGER },
    body,
  } as const;
  return cluster.request<Crd>(request).catch((error: unknown) => {
    throw isApiError(error, 404, 409) ? new Outdated(`${metadata.name} keeps changing`) : error;
  });
}

export function disown({ cluster, settings: { me } }: RunContext, name: string): Promise<void> {
  return editRecord(cluster, name, (record) => ({
    ...record,
    owners: record.owners.filter((owner) => !sameHook(owner, me)),
  }));
}

/** What keeps a deleted object; undefined once it has gone. */
export async function finalizersOf(
  cluster: Cluster,
  path: string,
  uid: string | undefined,
): Promise<string | undefined> {
  const object = await cluster.request({ path, metadataOnly: "object" }).catch(ignoring(404));
  if (object === undefined || object.metadata.uid !== uid) return undefined;
  return `the finalizer ${object.metadata.finalizers?.join(", ") ?? "of the server"}`;
}
