import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../model/input-error.js";
import { isObject, type JsonObject } from "../model/json.js";
import { valueAt } from "../model/path.js";
import { readArchive, type Allowance } from "./archive.js";
import { filesUnder, listFolder, readBytes, statOf, type InputFile } from "./files.js";
import { helmIgnore } from "./helmignore.js";
import { LIMITS } from "./limits.js";
import { parseSettings } from "./manifest.js";
import { decode } from "./text.js";

export interface Dependency {
  name: string;
  version?: string;
  alias?: string;
  condition?: string;
  tags: string[];
}

export interface Chart {
  /** What a message calls it. */
  origin: string;
  name: string;
  version: string;
  appVersion?: string;
  /** Whether it is crdlift's library chart, under whatever name. */
  isLibrary: boolean;
  dependencies: Dependency[];
  values: JsonObject;
  /** All but those of its subcharts. */
  files: InputFile[];
  subcharts: Chart[];
}

export function isChartFolder(path: string): boolean {
  return existsSync(join(path, "Chart.yaml"));
}

/** A chart's folder or archive, with all of its subcharts. */
export async function readChart(path: string): Promise<Chart> {
  if (!(await statOf(path)).isDirectory()) return readPackagedChart(await readBytes(path), path);
  const ignoreFile = join(path, ".helmignore");
  const ignored = existsSync(ignoreFile) ? decode(await readBytes(ignoreFile), ignoreFile) : "";
  return assemble(await listFolder(path, helmIgnore(ignored)), path, { bytes: LIMITS.unpackedBytes }, 0);
}

export async function readPackagedChart(bytes: Buffer, origin: string): Promise<Chart> {
  const allowance = { bytes: LIMITS.unpackedBytes };
  return assemble(await readArchive(bytes, origin, allowance), origin, allowance, 0);
}

async function assemble(files: InputFile[], origin: string, allowance: Allowance, depth: number): Promise<Chart> {
  if (depth > LIMITS.subchartDepth) {
    throw new InputError(`is a subchart more than ${LIMITS.subchartDepth} levels deep`, { file: origin });
  }
  const metadata = await settings(files, "Chart.yaml");
  if (typeof metadata.name !== "string") {
    throw new InputError("is not a chart: it has no Chart.yaml with a name", { file: origin });
  }
  const declared = metadata.dependencies ?? (await settings(files, "requirements.yaml")).dependencies;
  return {
    origin,
    name: metadata.name,
    version: asText(metadata.version) ?? "",
    appVersion: asText(metadata.appVersion),
    isLibrary: valueAt(metadata, ["annotations", "crdlift.dev/library"]) !== undefined,
    dependencies: Array.isArray(declared) ? declared.filter(isObject).map(toDependency) : [],
    values: await settings(files, "values.yaml"),
    files: files.filter(({ path }) => !path.startsWith("charts/")),
    subcharts: await subchartsIn(filesUnder(files, "charts"), `${origin}/charts`, allowance, depth + 1),
  };
}

async function subchartsIn(files: InputFile[], origin: string, allowance: Allowance, depth: number): Promise<Chart[]> {
  const subcharts: Chart[] = [];
  for (const file of files) {
    const [, folder] = /^([^._/][^/]*)\/Chart\.yaml$/.exec(file.path) ?? [];
    if (folder === undefined && !/^[^._/][^/]*\.tgz$/.test(file.path)) continue;
    const entry = folder ?? file.path;
    const own = folder ? filesUnder(files, folder) : await readArchive(await file.read(), file.name, allowance);
    subcharts.push(await assemble(own, `${origin}/${entry}`, allowance, depth));
  }
  return subcharts;
}

async function settings(files: InputFile[], path: string): Promise<JsonObject> {
  const file = files.find((candidate) => candidate.path === path);
  const value = file && parseSettings(await file.read(), file.name).value;
  return isObject(value) ? value : {};
}

function toDependency({ name, version, alias, condition, tags }: JsonObject): Dependency {
  return {
    name: asText(name) ?? "",
    version: asText(version),
    alias: asText(alias),
    condition: asText(condition),
    tags: Array.isArray(tags) ? tags.flatMap((tag) => asText(tag) ?? []) : [],
  };
}

function asText(value: unknown): string | undefined {
  return (typeof value === "string" && value !== "") || typeof value === "number" ? String(value) : undefined;
}
