import type { Crd } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import { formatLocation, InputError, type Location } from "../model/input-error.js";
import { equal, type Json } from "../model/json.js";
import { objectName, splitApiVersion } from "../model/kube.js";
import type { LoadedMigration } from "../model/migration.js";
import type { CarriedResource, Release, ShippedCrd } from "../model/release.js";
import { looksLikeCrd, toCrd } from "./crd.js";
import { parseManifests, type Manifest } from "./manifest.js";
import { looksLikeMigration, toMigration } from "./migration.js";
import { looksLikeResource, toResource } from "./resource.js";
import { describeManifest, skipped } from "./skipped.js";
import type { Sources } from "./sources.js";
import type { SourceDocument } from "./text.js";

export { readSources, type SourcePaths, type Sources } from "./sources.js";

/** Parses and checks the input. A document whose digest is in `known` is taken as that CRD, unparsed and unpatched. */
export function loadRelease(sources: Sources, known: ReadonlyMap<string, Crd> = new Map()): Release {
  const { crds, findings } = loadCrds(sources, known);
  if (crds.length === 0) {
    const passedOver = findings.map(({ message }) => ` (${message})`).join("");
    throw new InputError(`holds no CustomResourceDefinition${passedOver}`, { file: sources.origin });
  }
  const migrations = loadMigrations(sources.migrations, findings);
  const resources = sources.resources && loadResources(sources.resources, findings);
  return { crds, migrations, resources, chart: sources.chart, findings };
}

/** The CRDs alone, of which there may be none. */
export function loadCrds(
  sources: Sources,
  known: ReadonlyMap<string, Crd> = new Map(),
): Pick<Release, "crds" | "findings"> {
  const all: ShippedCrd[] = [];
  const others: string[] = [];
  for (const [i, document] of sources.crds.entries()) {
    const sourceDigest = sources.crdDigests[i] ?? "";
    const crd = known.get(sourceDigest);
    if (crd) all.push({ crd, location: { file: document.file, line: document.line }, sourceDigest });
    const manifests = crd ? [] : parseManifests(document);
    for (const manifest of manifests) {
      const digest = manifests.length === 1 ? { sourceDigest } : {};
      if (!looksLikeCrd(manifest.value)) others.push(describeManifest(manifest));
      else all.push({ crd: toCrd(manifest, sources.crdPatches), location: manifest.location, ...digest });
    }
  }
  const names = new Set(all.map(({ crd }) => crd.metadata.name));
  // A known CRD comes from the cluster, so only its text can tell whether a second copy differs.
  if (names.size < all.length && known.size > 0) return loadCrds(sources);
  const crds = distinct(all, ({ crd }) => [`the CRD ${crd.metadata.name}`, crd]);
  const unused = Object.keys(sources.crdPatches).filter((name) => !names.has(name));
  return { crds, findings: [...sources.findings, ...skipped(others, "not a CRD"), ...unused.map(unusedPatch)] };
}

function unusedPatch(crd: string): Finding {
  const message = "has a patch, but is not among the shipped CRDs";
  return { code: "patch-unused", severity: "warning", crd, message, remedy: "Correct the name, or remove the patch." };
}

function loadMigrations(documents: SourceDocument[], findings: Finding[]): LoadedMigration[] {
  const migrations = select(documents, looksLikeMigration, "not a Migration", findings).map(toMigration);
  return distinct(migrations, ({ name, crd, steps }) => [`the migration ${name} of ${crd}`, steps]);
}

function loadResources(documents: SourceDocument[], findings: Finding[]): CarriedResource[] {
  const resources = select(documents, looksLikeResource, "not a resource to apply", findings).map(toResource);
  return distinct(resources, ({ object }) => [
    `${object.kind}.${splitApiVersion(object.apiVersion).group} ${objectName(object)}`,
    object,
  ]);
}

function select(
  documents: SourceDocument[],
  wanted: (value: Json) => boolean,
  why: string,
  findings: Finding[],
): Manifest[] {
  const manifests = documents.flatMap(parseManifests);
  findings.push(...skipped(manifests.filter(({ value }) => !wanted(value)).map(describeManifest), why));
  return manifests.filter(({ value }) => wanted(value));
}

/** The same thing twice counts once. Two things under one name are an error. */
function distinct<T extends { location: Location }>(items: T[], identify: (item: T) => [string, unknown]): T[] {
  const byName = new Map<string, T>();
  for (const item of items) {
    const [name, content] = identify(item);
    const first = byName.get(name);
    if (first === undefined) byName.set(name, item);
    else if (!equal(identify(first)[1], content)) {
      throw new InputError(
        `${name} is also in ${formatLocation(first.location)}, with different content`,
        item.location,
      );
    }
  }
  return [...byName.values()];
}
