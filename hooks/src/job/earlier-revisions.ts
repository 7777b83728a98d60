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
  let migrated: Promise<HelmReleaseBody | undefined> | undefined;
  const isOutgrown = async (body: HelmReleaseBody): Promise<boolean> => {
    if (await hasNarrowerCrd(cluster, body)) return true;
    const newest = await (migrated ??= newestIfMigrated(cluster, release, revisions));
    return newest !== undefined && body.chart?.metadata?.version !== newest.chart?.metadata?.version;
  };
  const previous = revisions.findLast(({ status }) => status === "deployed") ?? revisions.at(-2);
  for (const stored of revisions.slice(0, -1)) {
    const body = await readRevision(cluster, stored);
    if (typeof body !== "object") continue;
    const { manifest = "", info } = body;
    if (hookedCrds(splitManifest(manifest)).length > 0) break;
    if (isBarred(manifest) || !(await isOutgrown(body))) continue;
    // Once its hooks have ended, Helm marks the previous revision as superseded, from a copy that has no barrier.
    const status = stored === previous ? "superseded" : info?.status;
    const secured = { ...body, manifest: withBarrier(manifest), info: { ...info, status } };
    await writeRevision(cluster, stored, secured, stored === previous || undefined);
    barred.push(stored.number);
  }
  return barred;
}

async function hasNarrowerCrd(cluster: Cluster, body: HelmReleaseBody): Promise<boolean> {
  for (const { object } of partition(splitManifest(body.manifest ?? "")).crds) {
    const live = await readCrd(cluster, object.metadata.name).catch(ignoring(403));
    if (live && specTakesAway(live.spec, normaliseSpec((object as Crd).spec))) return true;
  }
  return false;
}

/** Undefined unless one of the release's CRDs has a migration. */
async function newestIfMigrated(
  cluster: Cluster,
  me: Release,
  revisions: readonly StoredRevision[],
): Promise<HelmReleaseBody | undefined> {
  const newest = revisions.at(-1);
  const crds = await listAll(cluster, pathOf(CRDS), { metadataOnly: true });
  const migrates = crds
    .map(({ metadata }) => usableRecord(metadata))
    .some((record) => record?.migrations.length && record.owners.some((owner) => sameRelease(owner, me)));
  return migrates && newest ? openRevision(cluster, newest) : undefined;
}
