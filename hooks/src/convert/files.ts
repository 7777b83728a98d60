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
import type { Converter } from "./object.js";
import { SavedText } from "./saved-text.js";
import { convertText } from "./text.js";

export interface ConvertedFile {
  /** Absent for a template, and for a file with an error. */
  content?: { text: string; bytes(): Buffer };
  objects: number;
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

/** One bad file is no reason to leave the others, so its fault is a finding. */
export async function convertFile(file: InputFile, converter: Converter): Promise<ConvertedFile> {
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
