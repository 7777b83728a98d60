import { pages } from "../../cluster/list.js";
import { CRDS, pathOf, resourceOf } from "../../cluster/paths.js";
import { readableVersion, type Crd } from "../../model/crd.js";
import { isObject, parseJson } from "../../model/json.js";
import type { KubeObject, Metadata } from "../../model/kube.js";
import { shared, type Evidence, type Scope } from "../evidence.js";

const MOST_OBJECTS = 10_000;

/** Without their schemas. Where the release is known to own some, only those. */
export const readCrds = shared(async (evidence): Promise<Crd[]> => {
  const crds: Crd[] = [];
  for await (const { items } of pages<Crd>(evidence.cluster, pathOf(CRDS))) {
    for (const crd of items) for (const version of crd.spec.versions) delete version.schema;
    crds.push(...items);
  }
  const owned = crds.filter(({ metadata }) => isOwned(metadata, evidence.scope));
  return owned.length > 0 ? owned : crds;
});

function isOwned({ annotations = {} }: Metadata, { release, namespace }: Scope): boolean {
  if (release === undefined) return false;
  const byHelm = {
    release: annotations["meta.helm.sh/release-name"],
    namespace: annotations["meta.helm.sh/release-namespace"],
  };
  return [byHelm, ...recordedOwners(annotations)].some(
    (owner) => owner.release === release && owner.namespace === namespace,
  );
}

function recordedOwners(annotations: Record<string, string>): Scope[] {
  try {
    const record = parseJson(annotations["crdlift.dev/record"] ?? "{}");
    return isObject(record) && Array.isArray(record.owners) ? record.owners.filter(isObject) : [];
  } catch {
    return [];
  }
}

/** The metadata of a CRD's objects, in every namespace. */
export async function* objectsOf(evidence: Evidence, { metadata, spec }: Crd): AsyncGenerator<KubeObject> {
  const version = readableVersion(spec);
  if (!version) return;
  let seen = 0;
  for await (const page of pages(evidence.cluster, pathOf(resourceOf(spec, version.name)), { metadataOnly: true })) {
    yield* page.items;
    seen += page.items.length;
    if (seen >= MOST_OBJECTS && page.remaining !== 0) {
      return void evidence.gaps.add(`only the first ${seen} objects of ${metadata.name} were read`);
    }
  }
}

export function isEstablished({ status }: Crd): boolean {
  return status?.conditions?.some(({ type, status }) => type === "Established" && status === "True") ?? false;
}
