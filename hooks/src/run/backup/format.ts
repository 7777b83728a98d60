import { pipeline, Readable } from "node:stream";
import { createGunzip, gzipSync } from "node:zlib";
import type { Crd } from "../../model/crd.js";
import { parseJson, parseObject, sha256, stringifyJson } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import type { Identity } from "../../model/settings.js";
import { isBackupIndex } from "../../model/stored-validators.js";
import type { Undo } from "../../plan/objects/undo.js";

/** Written last: parts that no index names are no backup. docs/reference/formats.md describes both. */
export interface BackupIndex extends Identity {
  /** In format 1, every object is whole. */
  format: 1 | 2;
  id: string;
  created: string;
  reason: "upgrade" | "rollback" | "restore" | "uninstall";
  /** Of what the upgrade ships, so that a retry finds its backup. */
  key: string;
  /** In a folder, which may serve many clusters: the UID of `kube-system`, or else the server's address. */
  cluster?: string;
  crds: { name: string; uid?: string; generation?: number }[];
  objects: number;
  /** Whether it has a value that the upgrade left nowhere else. */
  isOnlyCopy?: boolean;
  /** Joined, they are gzipped JSON lines. */
  parts: { bytes: number; sha256: string }[];
}

export type Entry =
  | { crd: Crd }
  /** `risks` are digests of the values for whose sake the object is here. A later copy counts, and keeps those. */
  | { plural: string; risks: string[]; object: KubeObject }
  | { plural: string; risks: string[]; undo: Undo };

export interface Listing {
  /** Oldest first. */
  indexes: BackupIndex[];
  /** The IDs of the backups whose index can't be read. */
  damaged: string[];
}

export interface BackupStore {
  where: string;
  partBytes: number;
  /** For one backup. */
  mostBytes: number;
  /** The release's backups. Those of other clusters too, if asked for. */
  list(clusters?: "all"): Promise<Listing>;
  readPart(index: BackupIndex, number: number): Promise<Buffer | undefined>;
  writePart(index: BackupIndex, number: number, data: Buffer): Promise<void>;
  writeIndex(index: BackupIndex): Promise<void>;
  /** Deletes these backups, and the parts of any that was never finished. */
  remove(ids: readonly string[]): Promise<void>;
}

export class DamagedBackup extends Error {
  override name = "DamagedBackup";
}

const BATCH_CHARACTERS = 1_000_000;

function parseIndex(text: string): BackupIndex | undefined {
  const index: unknown = parseObject(text);
  return isBackupIndex(index) ? (index as BackupIndex) : undefined;
}

/** Takes the text of each index, by the ID that its Secret or file is named for. An ID begins with its time. */
export function listing(texts: [id: string, text: string][]): Listing {
  const parsed = texts.map(([id, text]) => ({ id, index: parseIndex(text) }));
  return {
    indexes: parsed.flatMap(({ index }) => index ?? []).sort((a, b) => (a.created < b.created ? -1 : 1)),
    damaged: parsed.flatMap(({ id, index }) => (index ? [] : [id])),
  };
}

export function bytesOf({ parts }: BackupIndex): number {
  return parts.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Entries as parts. Each batch is a gzip member of its own, so that memory is bounded and a backup can grow. */
export async function* encode(entries: AsyncIterable<Entry>, partBytes: number): AsyncGenerator<Buffer> {
  let batch = "";
  let pending = Buffer.alloc(0);
  const compress = (): void => {
    if (batch !== "") pending = Buffer.concat([pending, gzipSync(batch, { level: 3 })]);
    batch = "";
  };
  for await (const entry of entries) {
    batch += `${stringifyJson(entry)}\n`;
    if (batch.length >= BATCH_CHARACTERS) compress();
    for (; pending.length >= partBytes; pending = pending.subarray(partBytes)) yield pending.subarray(0, partBytes);
  }
  compress();
  for (; pending.length > 0; pending = pending.subarray(partBytes)) yield pending.subarray(0, partBytes);
}

export async function* entriesOf(store: Pick<BackupStore, "readPart">, index: BackupIndex): AsyncGenerator<Entry> {
  async function* parts(): AsyncGenerator<Buffer> {
    for (const [number, part] of index.parts.entries()) {
      const data = await store.readPart(index, number);
      if (data && sha256(data) === part.sha256) yield data;
      else throw new DamagedBackup(`part ${number} of the backup ${index.id} is ${data ? "damaged" : "missing"}`);
    }
  }
  const text = pipeline(Readable.from(parts(), { highWaterMark: 1 }), createGunzip(), () => undefined);
  for await (const line of linesOf(text.setEncoding("utf8"))) yield parseJson(line) as unknown as Entry;
}

/** Unlike readline, this reads no further ahead than its caller, and passes errors on. */
async function* linesOf(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = "";
  for await (const chunk of chunks) {
    const lines = chunk.split("\n");
    lines[0] = rest + (lines[0] ?? "");
    rest = lines.pop() ?? "";
    yield* lines;
  }
}
