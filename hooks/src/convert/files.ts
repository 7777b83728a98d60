import {
  chmodSync,
  chownSync,
  existsSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { isManifestFile, listFolder, readBytes, statOf, STDIN, unreadable, type InputFile } from "../load/files.js";
import { MIB } from "../load/limits.js";
import { hasError, type Finding } from "../model/finding.js";
import { formatLocation, InputError } from "../model/input-error.js";
import { isWithin } from "./kustomize/find.js";
import { Repository } from "./kustomize/repository.js";
import { nameOf } from "./kustomize/workspace.js";
import type { Converter } from "./object.js";
import { SavedText } from "./saved-text.js";
import { convertText, type ConvertedFile } from "./text.js";

export interface Conversion {
  entries: { file: InputFile; convert: () => Promise<ConvertedFile> }[];
  findings: Finding[];
}

/** What only Helm's templates say. Other `{{ }}`, as in an alert's annotations, is a manifest's own text. */
const HELM_ACTION = /^[^#\n]*\{\{[^}\n]*(?:\.(?:Values|Release|Chart|Capabilities)\b|\b(?:include|template) ")/m;

export async function filesAt(paths: readonly string[]): Promise<InputFile[]> {
  const files = new Map<string, InputFile>();
  for (const path of paths) {
    const isFolder = path !== "-" && (await statOf(path)).isDirectory();
    const found = isFolder
      ? (await listFolder(path)).filter(({ name }) => isManifestFile(name))
      : [{ name: path === "-" ? STDIN : path, path, read: () => readBytes(path) }];
    if (found.length === 0) throw new InputError("holds no .yaml, .yml or .json file", { file: path });
    for (const file of found) files.set(resolve(file.name), file);
  }
  return [...files.values()];
}

/** Each file with what becomes of it. Outside kustomizations, one file is in memory at a time. */
export async function convertAll(paths: readonly string[], converter: Converter): Promise<Conversion> {
  const listed = await filesAt(paths);
  const realOf = (name: string): string => (name !== STDIN && existsSync(name) ? realpathSync(name) : name);
  const files = new Map(listed.map((file) => [realOf(file.name), file]));
  const given = paths
    .filter((path) => path !== "-")
    .map(realOf)
    .filter(existsSync);
  const repository = new Repository(
    given,
    (file) => files.has(file) || given.some((path) => isWithin(file, path)),
    converter,
  );
  // Kustomize reads a file whatever its name ends in.
  for (const real of repository.files.keys())
    if (!files.has(real)) files.set(real, { name: nameOf(real), path: real, read: () => readBytes(real) });
  const entries = [...files].map(([real, file]) => ({
    file,
    convert: async () => repository.files.get(real) ?? repository.checked(real, await convertFile(file, converter)),
  }));
  return { entries, findings: repository.findings };
}

/** One bad file is no reason to leave the others, so its fault is a finding. */
async function convertFile(file: InputFile, converter: Converter): Promise<ConvertedFile> {
  try {
    const bytes = await read(file);
    const saved = new SavedText(bytes, file.name);
    if (saved.text.includes("{{") && (HELM_ACTION.test(saved.text) || isInChart(file.name))) return template(file);
    const { text, objects, findings } = convertText(saved.text, file.name, converter);
    if (hasError(findings)) return { objects: 0, findings };
    return { content: { text, bytes: () => (objects > 0 ? saved.encode(text) : bytes) }, objects, findings };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return error.reason.includes("{{ }} template") ? template(file) : { objects: 0, findings: [badFile(error)] };
  }
}

/** The guarded reader takes a buffer of 1 MiB for each file, which thousands of small ones would pay for in full. */
async function read(file: InputFile): Promise<Buffer> {
  try {
    const stats = file.name === STDIN ? undefined : statSync(file.name);
    return stats?.isFile() && stats.size < MIB ? readFileSync(file.name) : await file.read();
  } catch (error) {
    throw unreadable(error, file.name);
  }
}

export function badFile({ reason, location }: InputError): Finding {
  return { code: "bad-input", severity: "error", object: location && formatLocation(location), message: reason };
}

function isInChart(file: string): boolean {
  for (let folder = dirname(resolve(file)); folder !== dirname(folder); folder = dirname(folder)) {
    if (basename(folder) === "templates" && existsSync(join(folder, "../Chart.yaml"))) return true;
  }
  return false;
}

function template({ name }: InputFile): ConvertedFile {
  const message = "is a template, and is left alone";
  const remedy = "Edit it by hand. To see what must change: helm template CHART | crdlift convert - --crds PATH";
  return { objects: 0, findings: [{ code: "template-skipped", severity: "warning", object: name, message, remedy }] };
}

/** A reader sees the old file or the new one. A link stays a link, and the mode stays. */
export function replaceFile(name: string, bytes: Buffer): void {
  let draft: string | undefined;
  try {
    const path = realpathSync(name);
    const { mode, uid, gid } = statSync(path);
    draft = join(dirname(path), `.crdlift-${process.pid}.tmp`);
    writeFileSync(draft, bytes, { mode, flag: "wx" });
    // Root, as in a container, must not take a user's file over.
    if (process.getuid?.() === 0) chownSync(draft, uid, gid);
    chmodSync(draft, mode);
    renameSync(draft, path);
  } catch (error) {
    if (draft) rmSync(draft, { force: true });
    throw new InputError(`can't be written: ${unreadable(error, name).reason}`, { file: name });
  }
}
