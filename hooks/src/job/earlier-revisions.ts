import type { Cluster } from "../cluster/cluster.js";
import { ignoring } from "../cluster/errors.js";
import {
  openRevision,
  readRevision,
  writeRevision,
  type HelmReleaseBody,
  type StoredRevision,
} from "../cluster/helm-storage.js";
import { listAll } from "../cluster/list.js";
import { CRDS, pathOf } from "../cluster/paths.js";
import { isBarred, withBarrier } from "../helm/barrier.js";
import { hookedCrds, splitManifest } from "../helm/manifest.js";
import { partition } from "../helm/partition.js";
import type { Crd } from "../model/crd.js";
import { usableRecord } from "../model/record.js";
import { sameRelease } from "../model/settings.js";
import { specTakesAway } from "../plan/specs/bridge.js";
import { readCrd } from "../run/observe/crds.js";
import { normaliseSpec } from "../schema/normalise.js";
import type { Release } from "./leaving-crds.js";

/**
 * A rollback to a revision from before the hooks runs none. Bars each that would prune a field, or start an operator that
 * doesn't know a migrated one, and gives their numbers.
 */
export async function barEarlierRevisions(
  cluster: Cluster,
  release: Release,
  revisions: readonly StoredRevision[],
): Promise<number[]> {
  const barred: number[] = [];
  const newest = revisions.at(-1);
  const previous = revisions.findLast(({ status }) => status === "deployed") ?? revisions.at(-2);
  for (const stored of revisions.slice(0, -1)) {
    const body = await readRevision(cluster, stored);
    if (typeof body !== "object") continue;
    const { manifest = "", info } = body;
    if (hookedCrds(splitManifest(manifest)).length > 0) break;
    if (isBarred(manifest) || !(await isOutgrown(cluster, release, body, newest ?? stored))) continue;
    // Once its hooks have ended, Helm marks the previous revision as superseded, from a copy that has no barrier.
    const status = stored === previous ? "superseded" : info?.status;
    const secured = { ...body, manifest: withBarrier(manifest), info: { ...info, status } };
    await writeRevision(cluster, stored, secured, stored === previous || undefined);
    barred.push(stored.number);
  }
  return barred;
}

async function isOutgrown(
  cluster: Cluster,
  me: Release,
  body: HelmReleaseBody,
  newest: StoredRevision,
): Promise<boolean> {
  for (const { object } of partition(splitManifest(body.manifest ?? "")).crds) {
    const live = await readCrd(cluster, object.metadata.name).catch(ignoring(403));
    if (live && specTakesAway(live.spec, normaliseSpec((object as Crd).spec))) return true;
  }
  const crds = await listAll(cluster, pathOf(CRDS), { metadataOnly: true });
  const migrates = crds
    .map(({ metadata }) => usableRecord(metadata))
    .some((record) => record?.migrations.length && record.owners.some((owner) => sameRelease(owner, me)));
  return migrates && body.chart?.metadata?.version !== (await openRevision(cluster, newest)).chart?.metadata?.version;
}
