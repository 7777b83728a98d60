import { listAll, pages } from "../../cluster/list.js";
import { CRDS, pathOf, resourceOf } from "../../cluster/paths.js";
import { readableVersion, type Crd } from "../../model/crd.js";
import { HELM_NAME, HELM_NAMESPACE } from "../../model/deployer.js";
import type { KubeObject, Metadata } from "../../model/kube.js";
import { usableRecord } from "../../model/record.js";
import { trueCondition } from "../../workloads/objects.js";
import { shared, type Evidence, type Scope } from "../evidence.js";

const MOST_OBJECTS = 10_000;

/** Without their schemas. Where the release is known to own some, only those. */
export const readCrds = shared(async (evidence): Promise<Crd[]> => {
  const { cluster, scope } = evidence;
  const named = scope.release ? await listAll(cluster, pathOf(CRDS), { metadataOnly: true }) : [];
  // By a list, which is the one permission that every caller has.
  const owned = named
    .filter(({ metadata }) => isOwned(metadata, scope))
    .map(({ metadata }) => `metadata.name=${metadata.name}`);
  const crds: Crd[] = [];
  for (const fieldSelector of owned.length > 0 ? owned : [undefined]) {
    for await (const { items } of pages<Crd>(cluster, pathOf(CRDS), { fieldSelector })) {
      for (const crd of items) for (const version of crd.spec.versions) delete version.schema;
      crds.push(...items);
    }
  }
  return crds;
});

export function isOwned(metadata: Metadata, { release, namespace }: Scope): boolean {
  const byHelm = { release: metadata.annotations?.[HELM_NAME], namespace: metadata.annotations?.[HELM_NAMESPACE] };
  const owners = [byHelm, ...(usableRecord(metadata)?.owners ?? [])];
  return owners.some((owner) => owner.release === release && owner.namespace === namespace);
}

/** By default only their metadata, and in every namespace. */
export async function* objectsOf(
  evidence: Evidence,
  { metadata, spec }: Crd,
  { whole = false, namespace = "" } = {},
): AsyncGenerator<KubeObject> {
  const version = readableVersion(spec);
  if (!version) return;
  let seen = 0;
  const path = pathOf(resourceOf(spec, version.name), spec.scope === "Namespaced" ? { namespace } : {});
  for await (const page of pages(evidence.cluster, path, { metadataOnly: !whole })) {
    yield* page.items;
    seen += page.items.length;
    if (seen >= MOST_OBJECTS && page.remaining !== 0) {
      evidence.gaps.add(`only the first ${seen} objects of ${metadata.name} were read`);
      return;
    }
  }
}

export function isEstablished({ status }: Crd): boolean {
  return trueCondition(status?.conditions, "Established") !== undefined;
}
