import type { Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { crdPath } from "../../cluster/paths.js";
import type { Crd } from "../../model/crd.js";
import { sameHook } from "../../model/settings.js";
import { Outdated, type RunContext } from "../context.js";
import { countObjects } from "../observe/objects.js";
import { poll } from "../wait.js";
import { editRecord } from "./write-crd.js";

const DELETION_MS = 30_000;

/** Deleting a CRD deletes its objects, and can't be made to depend on there being none: so look once more first. */
export async function deleteEmptyCrd(context: RunContext, live: Crd): Promise<void> {
  const { cluster } = context;
  const { name, uid, resourceVersion } = live.metadata;
  if ((await countObjects(cluster, live))?.count !== 0) throw new Outdated(`${name} has objects again`);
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
