import type { Finding } from "../../model/finding.js";
import { digest } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import type { Release } from "../../model/release.js";
import type { BackupScope } from "../../model/step.js";
import { Passage } from "../../plan/revise.js";
import { riskDigests } from "../../plan/survey.js";
import { specDigest } from "../../schema/normalise.js";
import { DamagedBackup, encode, entriesOf, type BackupIndex, type Entry } from "../backup/format.js";
import { addToBackup, backupsOfHook, newBackup, storeFor, tooLarge } from "../backup/take.js";
import type { RunContext } from "../context.js";
import { objectsOf } from "../observe/objects.js";

const REUSE_FOR_MS = 24 * 3_600_000;

/** The one backup of an upgrade, which its phases and its retries share. */
export class UpgradeBackup {
  private index?: BackupIndex;
  /** By UID: the digests of the values that the backup holds, joined. */
  private readonly held = new Map<string | undefined, string>();

  constructor(
    private readonly context: RunContext,
    private readonly release: Release,
  ) {}

  /** The backup, if anything had to be added to it. */
  async take(scope: BackupScope): Promise<BackupIndex | undefined> {
    const index = (this.index ??= (await this.earlier(scope)) ?? newBackup(this.context, "upgrade", this.key()));
    const entries = this.entries(scope, index, (object, risks) => this.hold(object, risks));
    return (await addToBackup(this.context, index, entries)) ? index : undefined;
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

  holds({ metadata }: KubeObject, risks: readonly string[]): boolean {
    const held = this.held.get(metadata.uid);
    return held !== undefined && risks.every((risk) => held.includes(risk));
  }

  private hold({ metadata }: KubeObject, risks: readonly string[]): void {
    this.held.set(metadata.uid, risks.join());
  }

  private key(): string {
    const { crds, migrations, resources } = this.release;
    const content = [crds.map(({ crd }) => specDigest(crd.spec)), migrations.map(({ steps }) => steps)];
    return digest([content, resources?.map(({ object }) => object)]);
  }

  private async earlier({ crds, begun }: BackupScope): Promise<BackupIndex | undefined> {
    const store = storeFor(this.context);
    // A folder that can't be read can't be written either, and that is reported.
    const index = (await backupsOfHook(store, this.context.settings.me).catch(() => [])).at(-1);
    if (index?.key !== this.key() || this.context.cluster.now() - Date.parse(index.created) > REUSE_FOR_MS)
      return undefined;
    const isSameAttempt = crds.every(({ metadata: { name, uid, generation } }) => {
      const then = index.crds.find((crd) => crd.name === name);
      return then === undefined || (then.uid === uid && (then.generation === generation || begun.includes(name)));
    });
    if (!isSameAttempt) return undefined;
    try {
      for await (const entry of entriesOf(store, index)) if ("object" in entry) this.hold(entry.object, entry.risks);
      return index;
    } catch (error) {
      if (!(error instanceof DamagedBackup)) throw error;
      this.held.clear();
      return undefined;
    }
  }

  private async *entries(
    { crds, searches, resources }: BackupScope,
    index: BackupIndex | undefined,
    taken: (object: KubeObject, risks: string[]) => void,
  ): AsyncGenerator<Entry> {
    for (const crd of crds) if (!index?.crds.some(({ name }) => name === crd.metadata.name)) yield { crd };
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
    for (const { course, all } of searches) {
      const { live, view } = course;
      if (view === undefined) continue;
      for await (const { items } of objectsOf(this.context.cluster, live, view.version, "bodies")) {
        for (const object of items) {
          if (resources.some(({ live }) => live.metadata.uid === object.metadata.uid)) continue;
          const risks = riskDigests(new Passage(object, course, view)) ?? (all ? [] : undefined);
          yield* entryFor(live.spec.names.plural, object, risks);
        }
      }
    }
  }
}
