import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import type { Crd } from "../model/crd.js";
import { InputError } from "../model/input-error.js";
import { isObject, quote, stringifyJson, type Json } from "../model/json.js";
import { LIMITS, mebibytes } from "./limits.js";
import { parseSettings } from "./manifest.js";
import { splitDocuments, type SourceDocument } from "./text.js";

export const PACK_SUFFIX = ".pack.json";
const API_VERSION = "crdlift.dev/v1";
const ENCODING = "br+base64";

export type PackSource = {
  /** From the pack's folder. */
  path: string;
  sha256: string;
};

export interface Pack {
  sources: PackSource[];
  /** Those that were packed whole, in which a new file is a new source. */
  folders: string[];
  documents: SourceDocument[];
}

/** The header is for the library chart, which can't decompress. The data is a stream of JSON documents. */
export function writePack(
  crds: readonly Crd[],
  sources: readonly PackSource[],
  folders: readonly string[] = [],
): string {
  const sorted = crds.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  const stream = sorted.map((crd) => `${stringifyJson(crd)}\n`).join("---\n");
  const data = brotliCompressSync(stream, { params: { [constants.BROTLI_PARAM_LGWIN]: 24 } });
  const pack = {
    apiVersion: API_VERSION,
    kind: "Pack",
    crds: sorted.map(({ metadata, spec }) => ({ name: metadata.name, kind: spec.names.kind, scope: spec.scope })),
    sources: sources.toSorted((a, b) => (a.path < b.path ? -1 : 1)),
    folders,
    encoding: ENCODING,
    data: data.toString("base64"),
  };
  return `${JSON.stringify(pack, undefined, 2)}\n`;
}

/** By content too, as a pack may come through a pipe or under a ConfigMap's key. */
export function isPack(path: string, bytes: Buffer): boolean {
  const header = /^\s*\{\s*"apiVersion":\s*"crdlift\.dev\/\w+",\s*"kind":\s*"Pack"/;
  return path.toLowerCase().endsWith(PACK_SUFFIX) || header.test(bytes.toString("latin1", 0, 200));
}

export function readPack(bytes: Buffer, file: string): Pack {
  const { value } = parseSettings(bytes, file);
  const damaged = (why: string): InputError => new InputError(`${why}; run \`crdlift pack\` again`, { file });
  if (!isObject(value) || value.kind !== "Pack") throw damaged("is not a pack");
  if (value.apiVersion !== API_VERSION || value.encoding !== ENCODING) {
    const format = `${quote(value.apiVersion)}, encoded as ${quote(value.encoding)}`;
    throw new InputError(`is a pack of ${format}, which this crdlift can't open; use a newer one`, { file });
  }
  const crds = records(value.crds, ["name"]);
  const sources = records(value.sources ?? [], ["path", "sha256"]);
  if (!crds || !sources || typeof value.data !== "string") throw damaged("is a pack with a damaged header");
  let stream: Buffer;
  try {
    stream = brotliDecompressSync(Buffer.from(value.data, "base64"), { maxOutputLength: LIMITS.unpackedBytes });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_BUFFER_TOO_LARGE") throw damaged("is a pack with damaged data");
    throw new InputError(`unpacks to more than ${mebibytes(LIMITS.unpackedBytes)}`, { file });
  }
  const documents = splitDocuments(stream.toString("utf8"), file);
  if (documents.length !== crds.length) throw damaged("is a pack whose header and data disagree");
  const folders = Array.isArray(value.folders) ? value.folders.filter((folder) => typeof folder === "string") : [];
  return { sources, folders, documents };
}

function records<Key extends string>(list: Json | undefined, keys: Key[]): Record<Key, string>[] | undefined {
  const fits = (item: Json): boolean => isObject(item) && keys.every((key) => typeof item[key] === "string");
  return Array.isArray(list) && list.every(fits) ? (list as Record<Key, string>[]) : undefined;
}
