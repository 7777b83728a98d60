import { looksLikeCrd } from "../load/crd.js";
import { looksLikeMigration } from "../load/migration.js";
import { stringifyJson } from "../model/json.js";
import { splitApiVersion, type KubeObject } from "../model/kube.js";
import { valueAt } from "../model/path.js";
import { hookEvents, isOfKind, objectsIn, type Rendered } from "./manifest.js";

export interface RenderedObject {
  object: KubeObject;
  source?: string;
}

export interface CrdName {
  name: string;
  group: string;
  kind: string;
}

export interface Partition {
  crds: RenderedObject[];
  /** The resources of those CRDs' kinds, but for hooks. */
  carried: RenderedObject[];
  migrations: RenderedObject[];
  /** A document that has lost no object is as it was written. */
  rest: Rendered[];
}

/**
 * Sorts what has been rendered. `carries` says which kinds' resources leave the deployer's manifest.
 * The library chart's _sort.tpl does the same, where only templates can run.
 */
export function partition(documents: readonly Rendered[], carries: (crd: CrdName) => boolean = () => false): Partition {
  const [crds, withoutCrds] = take(documents, ["CustomResourceDefinition"], looksLikeCrd);
  const [migrations, others] = take(withoutCrds, ["Migration"], looksLikeMigration);
  const kinds = crds.map(({ object }) => namesOf(object)).filter(carries);
  const isCarried = (object: KubeObject): boolean =>
    !hookEvents(object) &&
    kinds.some(({ group, kind }) => kind === object.kind && group === splitApiVersion(String(object.apiVersion)).group);
  const [carried, rest] = take(
    others,
    kinds.map(({ kind }) => kind),
    isCarried,
  );
  return { crds, carried, migrations, rest };
}

export function namesOf(crd: KubeObject): CrdName {
  const textAt = (...path: string[]): string => valueAt(crd, path) as string;
  return { name: crd.metadata.name, group: textAt("spec", "group"), kind: textAt("spec", "names", "kind") };
}

export const objectsOf = (found: readonly RenderedObject[]): KubeObject[] => found.map(({ object }) => object);

/** Most documents mention none of the kinds, and are never parsed. A ConfigMap may hold any as text. */
function take(
  documents: readonly Rendered[],
  kinds: string[],
  isWanted: (object: KubeObject) => boolean,
): [RenderedObject[], Rendered[]] {
  const [taken, rest]: [RenderedObject[], Rendered[]] = [[], []];
  for (const document of documents) {
    const { text, source } = document;
    const mayHoldOne = kinds.some((kind) => text.includes(kind)) && !isOfKind(document, "ConfigMap");
    const objects = mayHoldOne ? objectsIn(document) : [];
    if (!objects.some(isWanted)) rest.push(document);
    else {
      for (const object of objects) {
        if (isWanted(object)) taken.push({ object, source });
        else rest.push({ text: stringifyJson(object), source });
      }
    }
  }
  return [taken, rest];
}
