import { existsSync } from "node:fs";
import { dirname, join, normalize, relative } from "node:path";
import { InputError } from "../model/input-error.js";
import { sha256 } from "../model/json.js";
import { isManifestFile, listFolder, readBytes, type InputFile } from "./files.js";
import { LIMITS, mebibytes } from "./limits.js";
import { isPack, PACK_SUFFIX, readPack, type Pack } from "./pack.js";
import { decode, splitDocuments, type SourceDocument } from "./text.js";

/** A file's text, or its pack. Its bytes are not kept: a thousand CRDs would be in memory twice. */
interface Content {
  file: InputFile;
  pack?: Pack;
  documents: SourceDocument[];
}

/** The documents of these files, in their order. A pack stands for the files that it was made from. */
export async function gather(files: readonly InputFile[]): Promise<SourceDocument[]> {
  const contents = new Map<string, Content>();
  let total = 0;
  for (const file of files) {
    const name = normalize(file.name);
    if (contents.has(name)) continue;
    const bytes = await file.read();
    const pack = isPack(file.path, bytes) ? readPack(bytes, file.name) : undefined;
    total += pack ? pack.documents.reduce((sum, { text }) => sum + text.length, 0) : bytes.length;
    if (total > LIMITS.totalBytes) {
      throw new InputError(`brings the input above ${mebibytes(LIMITS.totalBytes)}`, { file: file.name });
    }
    contents.set(name, { file, pack, documents: pack?.documents ?? splitDocuments(decode(bytes, name), name) });
  }
  const packed = await checkPacks(contents);
  return [...contents].flatMap(([name, { documents }]) => (packed.has(name) ? [] : documents));
}

/** Returns the files that packs were made from. One that has changed since is an error, and one that is gone is not. */
async function checkPacks(contents: ReadonlyMap<string, Content>): Promise<Set<string>> {
  const packed = new Set<string>();
  const bytesOf = async (name: string): Promise<Buffer | undefined> => {
    const given = contents.get(name);
    if (given) return given.pack ? undefined : given.file.read();
    return isManifestFile(name) && existsSync(name) ? readBytes(name) : undefined;
  };
  for (const [file, { pack }] of contents) {
    if (pack === undefined) continue;
    for (const source of pack.sources) {
      const name = join(dirname(file), source.path);
      const bytes = await bytesOf(name);
      if (bytes === undefined) continue;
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
