import pMap from "p-map";
import type { Cluster } from "../../cluster/cluster.js";
import { pages } from "../../cluster/list.js";
import { pathOf, type Resource } from "../../cluster/paths.js";
import { COPIED_ANNOTATION } from "../../migration/copy-digests.js";
import { withLostValues } from "../../model/at-risk.js";
import { crdNameOf } from "../../model/carried.js";
import { readableVersion, versionNamed, type Crd } from "../../model/crd.js";
import { fingerprint, type JsonObject } from "../../model/json.js";
import { objectName, splitApiVersion, type KubeObject } from "../../model/kube.js";
import { jsonPatch } from "../../model/patch.js";
import type { ObjectRestore, RestoreFacts } from "../../plan/commands/restore.js";
import { entriesOf, type BackupIndex, type BackupStore } from "../backup/format.js";
import { FEW_AT_ONCE } from "../pool.js";
import { readCrd } from "./crds.js";

export interface Saved {
  plural: string;
  object: KubeObject;
}

/** Fewer objects of one kind than this are read one by one, and more are listed. */
const FEW = 50;
const DESCRIBED = 100;

/** A backup's content. */
export class BackupReader {
  readonly crds: Crd[] = [];
  /** By key: how many copies there are of each object that has several. */
  private readonly repeated = new Map<string, number>();

  private constructor(
    private readonly store: BackupStore,
    private readonly index: BackupIndex,
  ) {}

  /** Reads all of it, so that a damaged one is found before anything is written. */
  static async open(store: BackupStore, index: BackupIndex): Promise<BackupReader> {
    const reader = new BackupReader(store, index);
    const seen = new Set<number>();
    for await (const entry of entriesOf(store, index)) {
      if ("crd" in entry) reader.crds.push(entry.crd);
      else if (seen.has(fingerprint(keyOf(entry))))
        reader.repeated.set(keyOf(entry), (reader.repeated.get(keyOf(entry)) ?? 1) + 1);
      else seen.add(fingerprint(keyOf(entry)));
    }
    return reader;
  }

  /** Each object once: its latest copy, with the values that a migration had already taken by then. */
  async *objects(): AsyncGenerator<Saved> {
    const earlier = new Map<string, { object: KubeObject; risks: string[] }[]>();
    for await (const entry of entriesOf(this.store, this.index)) {
      if ("crd" in entry) continue;
      const key = keyOf(entry);
      const copies = earlier.get(key) ?? [];
      if (copies.length + 1 < (this.repeated.get(key) ?? 1)) {
        earlier.set(key, [...copies, entry]);
        continue;
      }
      earlier.delete(key);
      const object = copies.reduceRight((later, copy) => withLostValues(later, copy.object, copy.risks), entry.object);
      yield { plural: entry.plural, object };
    }
  }
}

export async function observeRestore(cluster: Cluster, backup: BackupReader): Promise<RestoreFacts> {
  const crds = await pMap(
    backup.crds,
    async (saved) => ({
      saved,
      live: await readCrd(cluster, saved.metadata.name),
    }),
    FEW_AT_ONCE,
  );
  const lives = new Map(crds.map(({ saved, live }) => [saved.metadata.name, live]));
  const differing = new Map<ObjectRestore, number>();
  for await (const saved of backup.objects()) {
    const [crd, { version }] = [crdOf(saved), splitApiVersion(saved.object.apiVersion)];
    const spec = lives.get(crd)?.spec;
    // The saved version may not be served until the CRD has been restored.
    const readAt = spec && !versionNamed(spec, version)?.served ? (readableVersion(spec)?.name ?? version) : version;
    differing.set({ crd, object: objectName(saved.object), version, readAt }, fingerprint(contentOf(saved.object)));
  }
  const described = new Map<string, [ObjectRestore, KubeObject]>();
  const readable = [...differing.keys()].filter(({ crd }) => lives.get(crd) !== undefined || !lives.has(crd));
  for await (const [restore, live] of liveCopies(cluster, readable)) {
    if (differing.get(restore) === fingerprint(contentOf(live))) differing.delete(restore);
    else restore.live = outlineOf(live);
    if (restore.live && described.size < DESCRIBED) described.set(`${restore.crd} ${restore.object}`, [restore, live]);
  }
  if (described.size > 0) await describe(backup, described);
  return { crds, objects: [...differing.keys()] };
}

async function describe(backup: BackupReader, wanted: Map<string, [ObjectRestore, KubeObject]>): Promise<void> {
  for await (const saved of backup.objects()) {
    const [restore, live] = wanted.get(keyOf(saved)) ?? [];
    if (!restore || !live) continue;
    restore.paths = jsonPatch(contentOf(live), contentOf(saved.object)).map(({ path }) =>
      path.slice(1).replaceAll("/", "."),
    );
    if (wanted.delete(keyOf(saved)) && wanted.size === 0) return;
  }
}

/** Those of these objects that exist. */
export async function* liveCopies(
  cluster: Cluster,
  restores: ObjectRestore[],
): AsyncGenerator<[ObjectRestore, KubeObject]> {
  const groups = new Map<string, Map<string, ObjectRestore>>();
  for (const restore of restores) {
    const key = `${restore.readAt} ${restore.crd}`;
    groups.set(key, (groups.get(key) ?? new Map<string, ObjectRestore>()).set(restore.object, restore));
  }
  for (const [key, byName] of groups) {
    const [version = "", plural = "", ...group] = key.split(/[ .]/);
    for await (const object of objectsNamed(cluster, { group: group.join("."), version, plural }, [...byName.keys()])) {
      const restore = byName.get(objectName(object));
      if (restore) yield [restore, object];
    }
  }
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

export function contentOf({ apiVersion, kind, metadata, ...content }: KubeObject): JsonObject {
  return content;
}

export function outlineOf(live: KubeObject): ObjectRestore["live"] {
  const { resourceVersion, annotations } = live.metadata;
  const hasDigests = annotations?.[COPIED_ANNOTATION] !== undefined;
  return { resourceVersion, keys: Object.keys(contentOf(live)), hasDigests, hasAnnotations: annotations !== undefined };
}

export function keyOf(saved: Saved): string {
  return `${crdOf(saved)} ${objectName(saved.object)}`;
}

function crdOf({ plural, object }: Saved): string {
  return crdNameOf({ plural, apiVersion: object.apiVersion });
}
