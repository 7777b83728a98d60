import type { Finding } from "../../model/finding.js";
import { digest, fingerprint } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import type { Undo } from "../../plan/objects/undo.js";
import { isTooDeep, losesValue, MigratedObject, undoOf } from "../../plan/planner.js";
import type { BackupScope } from "../../plan/step.js";
import type { RunContext } from "../context.js";
import { objectsOf } from "../observe/objects.js";
import { DamagedBackup, encode, entriesOf, type BackupIndex, type Entry } from "./format.js";
import { addToBackup, backupsOfHook, newBackup, storeFor, tooLarge } from "./take.js";

const REUSE_FOR_MS = 24 * 3_600_000;

/** The one backup of a run. The phases and the retries of an upgrade share theirs, which they know by its key. */
export class RunBackup {
  private index?: BackupIndex;
  private adding: Promise<unknown> = Promise.resolve();
  private readonly waiting: Entry[] = [];
  /** A fingerprint of each object's UID with the digests of the values for which the backup holds it. */
  private readonly held = new Set<number>();

  constructor(
    private readonly context: RunContext,
    private readonly reason: BackupIndex["reason"],
    private readonly key?: () => string,
  ) {}

  /** The backup, if anything had to be added to it. */
  async take(scope: BackupScope): Promise<BackupIndex | undefined> {
    const index = (this.index ??=
      (await this.earlier(scope)) ??
      newBackup(this.context, scope.isRollback ? "rollback" : this.reason, this.key?.()));
    const entries = this.entries(scope, index, (object, risks) => this.hold(object, risks));
    return (await addToBackup(this.context, index, entries)) ? index : undefined;
  }

  /** Rule 6, for an object that has been edited since the backup read it. */
  async topUp(plural: string, object: MigratedObject): Promise<void> {
    const risks = object.risks() ?? [];
    if (this.holds(object.stored, risks)) return;
    noteOnlyCopy(this.open(), object);
    await this.add({ plural, risks, undo: undoOf(object) });
    this.hold(object.stored, risks);
  }

  /** For an object that a write turned out to have cost a value. Returns the backup's ID. */
  async rescue(plural: string, object: KubeObject): Promise<string> {
    this.open().isOnlyCopy = true;
    await this.add({ plural, risks: [], object });
    return this.open().id;
  }

  private open(): BackupIndex {
    return (this.index ??= newBackup(this.context, this.reason, this.key?.()));
  }

  /** Parts are numbered, so they are written one at a time. Entries that come meanwhile share the next. */
  private add(entry: Entry): Promise<unknown> {
    this.waiting.push(entry);
    return (this.adding = this.adding.then(() => addToBackup(this.context, this.open(), this.waiting.splice(0))));
  }

  /** Compresses everything, and writes nothing. */
  async checkSize(scope: BackupScope): Promise<Finding[]> {
    const store = storeFor(this.context);
    if ((scope.bytes ?? Infinity) < store.mostBytes || store.mostBytes === Infinity) return [];
    let bytes = 0;
    for await (const part of encode(
      this.entries(scope, undefined, () => undefined),
      store.partBytes,
    )) {
      if ((bytes += part.length) > store.mostBytes) return [tooLarge(store)];
    }
    return [];
  }

  private holds({ metadata }: KubeObject, risks: readonly string[]): boolean {
    return [undefined, ...risks].every((risk) => this.held.has(fingerprint([metadata.uid, risk])));
  }

  private hold({ metadata }: Pick<Undo, "metadata">, risks: readonly string[]): void {
    for (const risk of [undefined, ...risks]) this.held.add(fingerprint([metadata.uid, risk]));
  }

  private async earlier({ crds, begun }: BackupScope): Promise<BackupIndex | undefined> {
    if (this.key === undefined) return undefined;
    const store = storeFor(this.context);
    // A folder that can't be read can't be written either, and that is reported.
    const index = (await backupsOfHook(store, this.context.settings.me).catch(() => [])).at(-1);
    if (
      index?.key !== this.key() ||
      index.format !== 2 ||
      this.context.cluster.now() - Date.parse(index.created) > REUSE_FOR_MS
    )
      return undefined;
    const isSameAttempt = crds.every(({ metadata: { name, uid, generation } }) => {
      const then = index.crds.find((crd) => crd.name === name);
      return then === undefined || (then.uid === uid && (then.generation === generation || begun.includes(name)));
    });
    if (!isSameAttempt) return undefined;
    try {
      for await (const entry of entriesOf(store, index))
        if ("risks" in entry) this.hold("undo" in entry ? entry.undo : entry.object, entry.risks);
      return index;
    } catch (error) {
      if (!(error instanceof DamagedBackup)) throw error;
      this.held.clear();
      return undefined;
    }
  }

  private async *entries(
    { crds, searches, resources, overwritten = [] }: BackupScope,
    index: BackupIndex | undefined,
    taken: (object: KubeObject, risks: string[]) => void,
  ): AsyncGenerator<Entry> {
    const saved = new Set(index?.crds.map(({ name }) => name));
    for (const crd of crds) if (!saved.has(crd.metadata.name)) yield { crd };
    const entryFor = (plural: string, object: KubeObject, risks: string[] | undefined): Entry[] => {
      if (risks === undefined || this.holds(object, risks)) return [];
      taken(object, risks);
      return [{ plural, risks, object }];
    };
    for (const { reference, live } of resources) {
      yield* entryFor(reference.plural, live, [
        digest({ ...live, metadata: undefined, status: undefined }).slice(0, 8),
      ]);
    }
    for (const { crd, live } of overwritten)
      if (live) yield { plural: crd.split(".")[0] ?? crd, risks: [], undo: live.undo };
    for (const { upgrade, all } of searches) {
      const { live, view } = upgrade;
      if (view === undefined) continue;
      for await (const { items } of objectsOf(this.context.cluster, live, view.version, "bodies")) {
        for (const object of items) {
          if (resources.some(({ live }) => live.metadata.uid === object.metadata.uid)) continue;
          if (isTooDeep(object)) continue;
          const migrated = new MigratedObject(object, upgrade, view);
          const risks = migrated.risks() ?? (all ? [] : undefined);
          const [whole] = entryFor(live.spec.names.plural, object, risks);
          if (!whole || !risks) continue;
          if (index) noteOnlyCopy(index, migrated);
          yield all ? whole : { plural: live.spec.names.plural, risks, undo: undoOf(migrated) };
        }
      }
    }
  }
}

function noteOnlyCopy(index: BackupIndex, object: MigratedObject): void {
  const pruned = object.unplaced.some(({ isDefault }) => !isDefault) && object.pruned().length > 0;
  if (index.reason === "upgrade") index.isOnlyCopy ||= pruned || losesValue(object, object.migrated.taken);
}
