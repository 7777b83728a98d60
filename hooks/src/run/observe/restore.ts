import pMap from "p-map";
import type { Cluster } from "../../cluster/cluster.js";
import { pages } from "../../cluster/list.js";
import { pathOf, type Resource } from "../../cluster/paths.js";
import { ownersOf } from "../../migration/ownership.js";
import { withLostValues } from "../../model/at-risk.js";
import { crdNameOf } from "../../model/carried.js";
import { readableVersion, schemaOf, usesWebhook, versionNamed, type Crd } from "../../model/crd.js";
import { parseJson, stringifyJson } from "../../model/json.js";
import { objectName, splitApiVersion, type KubeObject } from "../../model/kube.js";
import { formatPath } from "../../model/path.js";
import type { RestoreFacts } from "../../plan/commands/restore.js";
import type { Undo } from "../../plan/objects/undo.js";
import { isUndo, liveFor, resetsFor } from "../../plan/planner.js";
import { entriesOf, type BackupIndex, type BackupStore, type Entry } from "../backup/format.js";
import { FEW_AT_ONCE } from "../pool.js";
import { readCrd } from "./crds.js";

type Saved = Exclude<Entry, { crd: Crd }>;

/** Fewer objects of one kind than this are read one by one, and more are listed. */
const FEW = 50;

/** A backup's content. */
export interface Contents {
  crds: Crd[];
  /** By CRD and saved `apiVersion`, then by name: each entry as text, which takes a fraction of the memory. */
  objects: Map<string, Map<string, string[]>>;
}

/** Reads all of it, so that a damaged one is found before anything is written. */
export async function readBackup(store: BackupStore, index: BackupIndex): Promise<Contents> {
  const contents: Contents = { crds: [], objects: new Map() };
  const groups = new Map<string, string>();
  for await (const entry of entriesOf(store, index)) {
    if ("crd" in entry) {
      contents.crds.push(entry.crd);
      continue;
    }
    const saved = "undo" in entry ? entry.undo : entry.object;
    const [crd, name] = [crdNameOf({ ...entry, ...saved }), objectName(saved)];
    // `post` may have saved an object again, through another version.
    const group = groups.get(`${crd} ${name}`) ?? `${crd} ${saved.apiVersion}`;
    const byName = contents.objects.get(group) ?? new Map<string, string[]>();
    groups.set(`${crd} ${name}`, group);
    contents.objects.set(group, byName.set(name, [...(byName.get(name) ?? []), stringifyJson(entry)]));
  }
  return contents;
}

/** A later entry counts, but for the values that a migration had already taken by then. */
function merged(texts: string[]): Undo | KubeObject {
  const entries = texts.map((text) => parseJson(text) as unknown as Saved);
  const wholes = entries.filter((entry) => "object" in entry);
  const last = wholes.pop();
  if (last) return wholes.reduceRight((later, { object, risks }) => withLostValues(later, object, risks), last.object);
  return entries
    .flatMap((entry) => ("undo" in entry ? [entry.undo] : []))
    .reduce((earlier, later) => {
      const changes = new Map(
        [...earlier.changes, ...later.changes].map((change) => [formatPath(change.path), change]),
      );
      return { ...later, changes: [...changes.values()], owners: [...(earlier.owners ?? []), ...(later.owners ?? [])] };
    });
}

export function observeCrds(cluster: Cluster, { crds }: Contents): Promise<RestoreFacts["crds"]> {
  return pMap(crds, async (saved) => ({ saved, live: await readCrd(cluster, saved.metadata.name) }), FEW_AT_ONCE);
}

/** `isComplete` is false if some must be read again once their version is served. */
export async function observeObjects(
  cluster: Cluster,
  contents: Contents,
  crds: RestoreFacts["crds"],
): Promise<Omit<RestoreFacts, "crds"> & { isComplete: boolean }> {
  const facts: Awaited<ReturnType<typeof observeObjects>> = { objects: [], deleted: [], isComplete: true };
  for (const [key, byName] of contents.objects) {
    const [crd = "", savedAs = ""] = key.split(" ");
    const { group, version: own } = splitApiVersion(savedAs);
    const known = crds.find(({ saved }) => saved.metadata.name === crd);
    const spec = known?.live?.spec;
    const version = spec && !versionNamed(spec, own)?.served ? (readableVersion(spec)?.name ?? own) : own;
    const schema = known && versionNamed(known.saved.spec, own);
    if (spec && version !== own && usesWebhook(spec)) {
      facts.isComplete = false;
      continue;
    }
    const unseen = new Set(byName.keys());
    const resource = { group, version, plural: crd.split(".")[0] ?? crd };
    for await (const live of known && !spec ? [] : objectsNamed(cluster, resource, [...unseen])) {
      const object = objectName(live);
      const saved = unseen.has(object) ? merged(byName.get(object) ?? []) : undefined;
      if (!saved || (isUndo(saved) && saved.metadata.uid !== live.metadata.uid)) continue;
      unseen.delete(object);
      const resets = resetsFor(saved, live);
      const paths = resets.map(({ path }) => path);
      const owners = isUndo(saved)
        ? saved.owners
        : ownersOf(saved, paths, schema ? schemaOf(schema) : {}, saved.metadata.managedFields ?? []);
      if (resets.length > 0)
        facts.objects.push({
          crd,
          object,
          apiVersion: live.apiVersion,
          resets,
          owners: owners ?? [],
          live: liveFor(live, resets),
        });
    }
    for (const object of unseen) {
      const create = merged(byName.get(object) ?? []);
      if (isUndo(create)) facts.deleted.push({ crd, object });
      else facts.objects.push({ crd, object, apiVersion: create.apiVersion, create, resets: [], owners: [] });
    }
  }
  return facts;
}

async function* objectsNamed(cluster: Cluster, resource: Resource, names: string[]): AsyncGenerator<KubeObject> {
  if (names.length >= FEW && resource.group.includes(".")) {
    for await (const { items } of pages(cluster, pathOf(resource))) yield* items;
    return;
  }
  const targets = names.map((text) => text.split("/").reverse()).map(([name, namespace]) => ({ name, namespace }));
  yield* (await pMap(targets, (target) => cluster.get(pathOf(resource, target)), FEW_AT_ONCE)).filter(
    (object) => object !== undefined,
  );
}
