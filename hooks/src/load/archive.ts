import { posix } from "node:path";
import { gunzipSync } from "node:zlib";
import { Parser } from "tar/parse";
import type { ReadEntry } from "tar/read-entry";
import { InputError } from "../model/input-error.js";
import { quote } from "../model/json.js";
import { byPath, type InputFile } from "./files.js";
import { LIMITS, mebibytes } from "./limits.js";

/** What may still be unpacked. An archive shares it with those inside it. */
export interface Allowance {
  bytes: number;
}

export function isGzip(bytes: Buffer): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

/** The files of a packaged chart, without its top folder. They stay in memory: nothing is written to disk. */
export async function readArchive(bytes: Buffer, file: string, allowance: Allowance): Promise<InputFile[]> {
  const files = new Map<string, InputFile>();
  for (const { entry, chunks } of await entriesOf(gunzip(bytes, file, allowance), file)) {
    if (entry.type === "Directory") continue;
    const parts = entry.path.replace(/^\.\//, "").split(/[/\\]/);
    if (parts[0] === "" || parts.some((part) => part === ".." || /^[a-z]:$/i.test(part))) {
      throw new InputError(`holds ${quote(entry.path)}, which is outside the chart's folder`, { file });
    }
    if (entry.type !== "File" && entry.type !== "OldFile") {
      throw new InputError(`holds ${quote(entry.path)}, which is a link or a device, not a file`, { file });
    }
    if (parts.length === 1) continue;
    const path = posix.join(...parts.slice(1));
    files.set(path, { name: `${file}/${path}`, path, read: () => Promise.resolve(Buffer.concat(chunks)) });
  }
  return [...files.values()].sort(byPath);
}

function gunzip(bytes: Buffer, file: string, allowance: Allowance): Buffer {
  try {
    const tar = gunzipSync(bytes, { maxOutputLength: Math.max(allowance.bytes, 1) });
    allowance.bytes -= tar.length;
    // The tar parser would unpack a second layer itself, past the allowance.
    if (isGzip(tar)) throw new Error("it is compressed twice");
    return tar;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code !== "ERR_BUFFER_TOO_LARGE") throw new InputError(`is not a chart archive: ${message}`, { file });
    throw new InputError(`unpacks to more than ${mebibytes(LIMITS.unpackedBytes)}`, { file });
  }
}

function entriesOf(tar: Buffer, file: string): Promise<{ entry: ReadEntry; chunks: Buffer[] }[]> {
  return new Promise((resolve, reject) => {
    const entries: { entry: ReadEntry; chunks: Buffer[] }[] = [];
    const parser = new Parser({ strict: true, brotli: false, zstd: false });
    parser.on("entry", (entry: ReadEntry) => {
      const chunks: Buffer[] = [];
      if (entries.push({ entry, chunks }) > LIMITS.files) {
        reject(new InputError(`holds more than ${LIMITS.files} files`, { file }));
      } else entry.on("data", (chunk: Buffer) => chunks.push(chunk));
    });
    parser.on("error", ({ message }: Error) => reject(new InputError(`is not a chart archive: ${message}`, { file })));
    parser.on("end", () => resolve(entries));
    parser.end(tar);
  });
}
