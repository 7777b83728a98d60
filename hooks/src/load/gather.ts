import { existsSync } from "node:fs";
import { dirname, join, normalize, relative } from "node:path";
import { InputError } from "../model/input-error.js";
import { sha256 } from "../model/json.js";
import { isManifestFile, listFolder, readBytes, type InputFile } from "./files.js";
import { LIMITS, mebibytes } from "./limits.js";
import { isPack, PACK_SUFFIX, readPack, type Pack } from "./pack.js";
import { decode, splitDocuments, type SourceDocument } from "./text.js";

/** The documents of these files, in their order. A pack stands for the files that it was made from. */
export async function gather(files: readonly InputFile[]): Promise<SourceDocument[]> {
  const contents = new Map<string, Buffer | Pack>();
  let total = 0;
  for (const file of files) {
    const name = normalize(file.name);
    if (contents.has(name)) continue;
    const bytes = await file.read();
    const pack = isPack(file.path, bytes) ? readPack(bytes, file.name) : undefined;
    contents.set(name, pack ?? bytes);
    total += pack ? pack.documents.reduce((sum, { text }) => sum + text.length, 0) : bytes.length;
    if (total > LIMITS.totalBytes) {
      throw new InputError(`brings the input above ${mebibytes(LIMITS.totalBytes)}`, { file: file.name });
    }
  }
  const packed = await checkPacks(contents);
  return [...contents].flatMap(([name, content]) => {
    if (!Buffer.isBuffer(content)) return content.documents;
    return packed.has(name) ? [] : splitDocuments(decode(content, name), name);
  });
}

/** Returns the files that packs were made from. One that has changed since is an error, and one that is gone is not. */
async function checkPacks(contents: ReadonlyMap<string, Buffer | Pack>): Promise<Set<string>> {
  const packed = new Set<string>();
  for (const [file, pack] of contents) {
    if (Buffer.isBuffer(pack)) continue;
    for (const source of pack.sources) {
      const name = join(dirname(file), source.path);
      const bytes = contents.get(name) ?? (isManifestFile(name) && existsSync(name) ? await readBytes(name) : null);
      if (!Buffer.isBuffer(bytes)) continue;
      if (sha256(bytes) !== source.sha256) throw stale(file, name);
      packed.add(name);
    }
    for (const folder of pack.folders.map((path) => join(dirname(file), path))) {
      // Where none of the sources is, the folder is another of the same name.
      if (![...packed].some((name) => !relative(folder, name).startsWith("..")) || !existsSync(folder)) continue;
      const isNew = ({ name }: InputFile): boolean =>
        isManifestFile(name) && !name.endsWith(PACK_SUFFIX) && !packed.has(name) && !contents.has(name);
      const added = (await listFolder(folder)).find(isNew);
      if (added) throw stale(file, added.name);
    }
  }
  return packed;
}

function stale(file: string, source: string): InputError {
  return new InputError(`is older than its source, ${source}; run \`crdlift pack\` again`, { file });
}
