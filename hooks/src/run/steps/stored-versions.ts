import { FIELD_MANAGER, type Cluster } from "../../cluster/cluster.js";
import { isApiError } from "../../cluster/errors.js";
import { crdPath } from "../../cluster/paths.js";
import { readableVersion, specWriters, storageVersion, versionNamed, type Crd, type CrdSpec } from "../../model/crd.js";
import { equal } from "../../model/json.js";
import { usableRecord } from "../../model/record.js";
import { specDigest } from "../../schema/normalise.js";
import { Outdated, type RunContext } from "../context.js";
import { readCrd } from "../observe/crds.js";
import { isConversionFailure, objectsOf } from "../observe/objects.js";

/** The server doesn't check this patch, and one object left in a removed version fails every list. */
export async function trimStoredVersions(cluster: Cluster, planned: Crd): Promise<void> {
  const { name } = planned.metadata;
  // Storage may have been switched away and back during the rewrite, which one of these would show.
  const marks = (crd: Crd): unknown[] => [
    crd.metadata.uid,
    specDigest(crd.spec),
    specWriters(crd)[0]?.time,
    usableRecord(crd.metadata)?.storage?.since,
    crd.status?.storedVersions,
  ];
  for (let attempt = 0; attempt < 5; attempt++) {
    const live = await readCrd(cluster, name, planned.spec);
    if (live === undefined || !equal(marks(live), marks(planned))) break;
    const body = {
      metadata: { resourceVersion: live.metadata.resourceVersion },
      status: { storedVersions: [storageVersion(live.spec).name] },
    };
    const path = `${crdPath(name)}/status`;
    try {
      await cluster.text({
        method: "PATCH",
        patch: "merge",
        path,
        body,
        query: { fieldManager: FIELD_MANAGER },
        metadataOnly: "object",
      });
      return;
    } catch (error) {
      if (!isApiError(error, 409)) throw error;
    }
  }
  throw new Outdated(`${name} keeps changing`);
}

export async function markStoredVersions(cluster: Cluster, crd: string, storedVersions: string[]): Promise<void> {
  await cluster.mergePatch(`${crdPath(crd)}/status`, { status: { storedVersions } });
}

/**
 * False if it could not look at them all. Somebody may have trimmed `storedVersions` too early, long ago: the next plan
 * then puts the version back.
 */
export async function verifyReadable(
  { cluster, deadline, history }: RunContext,
  crd: string,
  before: CrdSpec,
  after: CrdSpec,
): Promise<boolean> {
  const live = await readCrd(cluster, crd);
  const version = live && readableVersion(live.spec);
  if (!live || !version) return false;
  try {
    const objects = objectsOf(cluster, live, version.name, "metadata");
    while (!(await objects.next()).done) if (Date.now() > deadline) return false;
    return true;
  } catch (error) {
    if (!isConversionFailure(error)) throw error;
    const removed = before.versions.filter(({ name }) => !versionNamed(after, name));
    history.stillStored.set(crd, removed);
    throw new Outdated(`objects of ${crd} were still stored in a removed version`);
  }
}
