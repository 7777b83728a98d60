import { randomBytes } from "node:crypto";
import { findRevisions } from "../../cluster/helm-storage.js";
import { ignoring, messageOf, StoppedError, UnreachableError } from "../../cluster/errors.js";
import type { Crd, CrdSpec } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import { sha256 } from "../../model/json.js";
import { sameHook, type Identity } from "../../model/settings.js";
import { normaliseSpec } from "../../schema/normalise.js";
import { Halt, type RunContext } from "../context.js";
import { bytesOf, DamagedBackup, encode, entriesOf, type BackupIndex, type BackupStore, type Entry } from "./format.js";
import { inFolder } from "./in-folder.js";
import { inSecrets } from "./in-secrets.js";

const KEPT = 5;

export function storeFor({ cluster, settings: { me, backupDir } }: RunContext): BackupStore {
  return backupDir === undefined ? inSecrets(cluster, me) : inFolder(cluster, me, backupDir);
}

export function newBackup({ cluster, settings }: RunContext, reason: BackupIndex["reason"], key = ""): BackupIndex {
  const created = new Date(cluster.now()).toISOString();
  const id = `${created.slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}-${randomBytes(2).toString("hex")}`;
  return { format: 2, id, created, reason, key, ...settings.me, crds: [], objects: 0, parts: [] };
}

/** Adds entries to a backup, new or not. False if there were none. Any failure ends the run. */
export async function addToBackup(
  context: RunContext,
  index: BackupIndex,
  entries: AsyncIterable<Entry> | Entry[],
): Promise<boolean> {
  const store = storeFor(context);
  const before = index.parts.length;
  async function* listed(): AsyncGenerator<Entry> {
    for await (const entry of entries) {
      if ("crd" in entry) {
        const { name, uid, generation } = entry.crd.metadata;
        index.crds.push({ name, uid, generation });
      } else index.objects++;
      yield entry;
    }
  }
  try {
    if (before === 0) await store.remove([]).catch(ignoring(403));
    for await (const part of encode(listed(), store.partBytes)) {
      if (bytesOf(index) + part.length > store.mostBytes) throw new Halt("refused", [tooLarge(store)]);
      await store.writePart(index, index.parts.length, part);
      index.parts.push({ bytes: part.length, sha256: sha256(part) });
    }
    if (index.parts.length > before) await store.writeIndex(index);
  } catch (error) {
    if (error instanceof StoppedError || error instanceof UnreachableError) throw error;
    // Parts that no index names are no backup, and would only fill the quota that refused the rest.
    if (before === 0) await store.remove([index.id]).catch(() => undefined);
    if (error instanceof Halt) throw error;
    const message = `the backup to ${store.where} failed: ${messageOf(error)}`;
    const remedy = "Make room there, or give --backup-dir a folder that can be written.";
    throw new Halt("failed", [{ code: "backup-failed", severity: "error", message, remedy }]);
  }
  // The backup that a restore reads from must outlast it.
  if (index.reason !== "restore" && before === 0) await removeOld(context, store, index);
  return index.parts.length > before;
}

export function tooLarge({ mostBytes }: BackupStore): Finding {
  const message = `the backup would take more than ${mostBytes / 2 ** 20} MiB of Secrets`;
  const remedy =
    "Run this upgrade from the command line with --backup-dir DIR, or set crdlift.backupDir to a mounted volume.";
  return { code: "backup-too-large", severity: "error", message, remedy };
}

/** A CRD's spec from before the latest upgrade that backed it up. */
export async function crdBefore(context: RunContext, { metadata }: Crd): Promise<CrdSpec | undefined> {
  const store = storeFor(context);
  const index = (await backupsOfHook(store, context.settings.me)).findLast(
    (other) => other.reason === "upgrade" || other.reason === "rollback",
  );
  if (!index?.crds.some(({ uid }) => uid === metadata.uid)) return undefined;
  try {
    for await (const entry of entriesOf(store, index)) {
      if ("crd" in entry && entry.crd.metadata.uid === metadata.uid) return normaliseSpec(entry.crd.spec);
    }
  } catch (error) {
    if (!(error instanceof DamagedBackup)) throw error;
  }
  return undefined;
}

/** Those that a run may add to, or delete. */
export async function backupsOfHook(store: BackupStore, me: Identity): Promise<BackupIndex[]> {
  return (await store.list()).indexes.filter((index) => sameHook(index, me));
}

async function removeOld({ cluster, settings }: RunContext, store: BackupStore, current: BackupIndex): Promise<void> {
  try {
    const old = (await backupsOfHook(store, current)).filter((index) => index.id !== current.id).slice(0, 1 - KEPT);
    if (old.length === 0) return;
    const { namespace, release } = settings.me;
    const [oldest] = release ? await findRevisions(cluster, settings.helmStorageNamespace ?? namespace, release) : [];
    // With no Helm history to go by, any commit may be reverted. A revision is stored just before its hooks run.
    const mayBeNeeded = ({ created }: BackupIndex): boolean =>
      !(Date.parse(oldest?.metadata.creationTimestamp ?? "") > Date.parse(created));
    const isOnlyCopy = (index: BackupIndex): boolean =>
      index.format === 1 ? index.objects > 0 : index.isOnlyCopy === true;
    await store.remove(old.filter((index) => !(isOnlyCopy(index) && mayBeNeeded(index))).map(({ id }) => id));
  } catch (error) {
    // One backup too many is no reason to stop.
    if (error instanceof StoppedError) throw error;
  }
}
