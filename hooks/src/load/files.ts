import { createReadStream, type Stats } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "../model/input-error.js";
import { LIMITS, mebibytes, memoryLimit, MIB } from "./limits.js";

export interface InputFile {
  /** What a message calls it. */
  name: string;
  /** Within its folder or chart, with `/` between the parts. */
  path: string;
  read(): Promise<Buffer>;
}

export const STDIN = "standard input";
let stdinBytes: Promise<Buffer> | undefined;

/** `-` is standard input, which several flags may name. A pipe, as from `<(…)`, is read like a file. */
export async function readBytes(path: string): Promise<Buffer> {
  if (path === "-") return (stdinBytes ??= collect(process.stdin, STDIN));
  checkSize((await statOf(path)).size, path);
  return collect(createReadStream(path), path);
}

async function collect(stream: AsyncIterable<Buffer>, file: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream) {
      size += chunk.length;
      checkSize(size, file);
      chunks.push(chunk);
    }
  } catch (error) {
    throw unreadable(error, file);
  }
  return Buffer.concat(chunks);
}

function checkSize(bytes: number, file: string): void {
  if (bytes > LIMITS.fileBytes) throw new InputError(`is larger than ${mebibytes(LIMITS.fileBytes)}`, { file });
  if (bytes > 16 * MIB && bytes * LIMITS.memoryPerByte > memoryLimit()) {
    const limit = mebibytes(Math.round(memoryLimit() / MIB) * MIB);
    throw new InputError(`is too large to read in the ${limit} of memory that this process may use; split it`, {
      file,
    });
  }
}

const CAUSES: Record<string, string> = {
  ENOENT: "no such file or folder",
  ENOTDIR: "no such file or folder",
  EACCES: "permission denied",
  EISDIR: "is a folder, not a file",
  ELOOP: "is a link that leads back to itself",
};

export function unreadable(error: unknown, file: string): InputError {
  if (error instanceof InputError) return error;
  const { code = "", message } = error as NodeJS.ErrnoException;
  return new InputError(CAUSES[code] ?? message, { file });
}

export function statOf(path: string): Promise<Stats> {
  return stat(path).catch((error: unknown) => Promise.reject(unreadable(error, path)));
}

export type Ignore = (path: string, isFolder: boolean) => boolean;

/** Also covers a mounted ConfigMap's `..data`, whose files are each linked from beside it. */
export const isHidden = (path: string): boolean => /(?:^|\/)\./.test(path);

/** The files under a folder, in order of path. Links are followed, except back into a folder above. */
export async function listFolder(root: string, ignore: Ignore = isHidden): Promise<InputFile[]> {
  const files: InputFile[] = [];
  let entries = 0;
  const visit = async (prefix: string, above: readonly string[]): Promise<void> => {
    const folder = join(root, prefix);
    const real = await realpath(folder);
    if (above.includes(real)) return;
    for (const entry of await readdir(folder)) {
      if (++entries > LIMITS.files) throw new InputError(`holds more than ${LIMITS.files} files`, { file: root });
      const path = prefix + entry;
      const name = join(root, path);
      // A broken link is listed, so that it is an error if it is needed and harmless if not.
      const stats = await stat(name).catch(() => undefined);
      if (ignore(path, stats?.isDirectory() ?? false)) continue;
      if (stats?.isDirectory()) await visit(`${path}/`, [...above, real]);
      else if (stats?.isFile() ?? true) files.push({ name, path, read: () => readBytes(name) });
    }
  };
  await visit("", []).catch((error: NodeJS.ErrnoException) => Promise.reject(unreadable(error, error.path ?? root)));
  return files.sort(byPath);
}

export function byPath(a: { path: string }, b: { path: string }): number {
  return a.path < b.path ? -1 : Number(a.path > b.path);
}

/** The files under `folder/`, with paths from there. */
export function filesUnder(files: readonly InputFile[], folder: string): InputFile[] {
  return files
    .filter(({ path }) => path.startsWith(`${folder}/`))
    .map((file) => ({ ...file, path: file.path.slice(folder.length + 1) }));
}

export function isManifestFile(path: string): boolean {
  return /\.(?:ya?ml|json)$/i.test(path);
}
