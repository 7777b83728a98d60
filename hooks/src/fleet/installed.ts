import { ignoring } from "../cluster/errors.js";
import { listRevisions } from "../cluster/helm-storage.js";
import { deployersOf, isOurs } from "../model/deployer.js";
import { usableRecord } from "../model/record.js";
import type { Release } from "../model/release.js";
import { sameRelease, type Settings } from "../model/settings.js";
import { namespaceState } from "../run/observe/owners.js";
import type { Lookup } from "../run/observe/resources.js";
import { observeWorkloads } from "../run/observe/workloads.js";

/** Why the release is taken not to be installed on a cluster. Undefined if it is, or may be. */
export async function absence(lookup: Lookup, release: Release, settings: Settings): Promise<string | undefined> {
  const { cluster, owners } = lookup;
  const { namespace, release: name } = owners.self;
  const found = await Promise.all(release.crds.map(({ crd }) => lookup.crds.get(crd.metadata.name)));
  const crds = found.filter((crd) => crd !== undefined);
  if (name === undefined) return crds.length === 0 ? "the cluster has none of its CRDs" : undefined;
  if ((await namespaceState(cluster, namespace)) === "missing") return `there is no namespace ${namespace}`;

  const where = { namespace: settings.helmStorageNamespace ?? namespace, release: name };
  const revisions = await listRevisions(cluster, "secrets", where);
  const isMarked = crds.some(
    ({ metadata }) =>
      usableRecord(metadata)?.owners.some((owner) => sameRelease(owner, owners.self)) ||
      deployersOf(metadata, owners.self).some(isOurs),
  );
  if (isMarked || owners.self.helm) return undefined;
  const workloads = await observeWorkloads(lookup, []).catch(ignoring(403));
  if (workloads?.length) return undefined;
  if (crds.length === 0) return "the cluster has none of its CRDs, and nothing else of it was found";
  // Helm marks nothing that it installs from crds/, so only its Secrets can show that such a release is not there.
  return revisions && workloads && `no Helm revision, workload or CRD is marked as that of ${namespace}/${name}`;
}
