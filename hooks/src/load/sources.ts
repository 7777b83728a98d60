import { basename, resolve } from "node:path";
import type { Finding } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import { canonical, isObject, sha256, type JsonObject } from "../model/json.js";
import type { Release } from "../model/release.js";
import { isGzip } from "./archive.js";
import { isChartFolder, readChart, readPackagedChart, type Chart } from "./chart.js";
import { byPath, filesUnder, isHidden, isManifestFile, listFolder, readBytes, statOf, STDIN } from "./files.js";
import type { InputFile } from "./files.js";
import { gather } from "./gather.js";
import { parseSettings } from "./manifest.js";
import { skipped } from "./skipped.js";
import { enabledCharts } from "./subcharts.js";
import type { SourceDocument } from "./text.js";

export interface SourcePaths {
  crds: string[];
  migrations: string[];
  resources: string[];
  crdPatches?: string;
  /** For a command that changes no cluster: a subchart that was never downloaded is then only a warning. */
  tolerateMissingSubcharts?: boolean;
  /** A file to leave out of `crds`. */
  except?: string;
}

/** The input, cut into documents but not parsed. */
export interface Sources {
  /** The `--crds` paths, for messages. */
  origin: string;
  crds: SourceDocument[];
  /** One for each of `crds`: of its text and the patches. */
  crdDigests: string[];
  /** The files that `crds` came from. */
  crdFiles: InputFile[];
  crdPatches: JsonObject;
  migrations: SourceDocument[];
  resources?: SourceDocument[];
  chart?: Release["chart"];
  findings: Finding[];
}

/** What one PATH holds. */
type Input = { files: InputFile[] } | { top: Chart; charts: Chart[] };

export async function readSources(paths: SourcePaths): Promise<Sources> {
  const findings: Finding[] = [];
  const openAll = async (list: string[]): Promise<Input[]> => {
    const inputs: Input[] = [];
    for (const path of new Set(list)) inputs.push(await open(path, paths, findings));
    return inputs;
  };
  const filesOf = (inputs: Input[], folders: string[]): InputFile[] =>
    inputs.flatMap((input) => ("files" in input ? input.files : manifestsAmong(inCharts(input, folders), findings)));

  const crdInputs = await openAll(paths.crds);
  const charts = crdInputs.filter((input) => "top" in input);
  const crdFiles = filesOf(crdInputs, ["crdlift/crds", "crds"]).filter(
    ({ name }) => !paths.except || resolve(name) !== resolve(paths.except),
  );
  const migrationFiles = filesOf([...charts, ...(await openAll(paths.migrations))], ["crdlift/migrations"]);
  const resourceFiles = (await openAll(paths.resources)).flatMap(renderedFiles);
  const crds = await gather(crdFiles);
  const crdPatches = paths.crdPatches === undefined ? {} : await readPatches(paths.crdPatches);
  const patchDigest = sha256(canonical(crdPatches));
  const migrations = await gather(migrationFiles.sort(byPath));
  if (paths.migrations.length > 0 && migrations.length === 0) {
    findings.push(...skipped(paths.migrations, "no migration is in it"));
  }
  const top = charts[0]?.top;
  return {
    origin: paths.crds.map((path) => (path === "-" ? STDIN : path)).join(", "),
    crds,
    crdDigests: crds.map(({ text }) => sha256(patchDigest + sha256(text)).slice(0, 32)),
    crdFiles,
    crdPatches,
    migrations,
    resources: paths.resources.length === 0 ? undefined : await gather(resourceFiles),
    chart: top && { name: top.name, appVersion: top.appVersion },
    findings,
  };
}

async function open(path: string, options: SourcePaths, findings: Finding[]): Promise<Input> {
  if (path !== "-" && (await statOf(path)).isDirectory()) {
    if (isChartFolder(path)) return withSubcharts(await readChart(path), options, findings);
    return { files: manifestsAmong(await listFolder(path), findings) };
  }
  const name = path === "-" ? STDIN : path;
  const bytes = await readBytes(path);
  if (isGzip(bytes)) return withSubcharts(await readPackagedChart(bytes, name), options, findings);
  return { files: [{ name, path: basename(name), read: () => Promise.resolve(bytes) }] };
}

function withSubcharts(top: Chart, options: SourcePaths, findings: Finding[]): Input {
  const { charts, missing } = enabledCharts(top);
  // The library chart is the one dependency that is known to hold no CRD.
  for (const { parent, name } of missing.filter((dependency) => dependency.name !== "crdlift")) {
    const reason = `depends on ${name}, which is not in its charts/ folder, so that chart's CRDs are unknown`;
    if (!options.tolerateMissingSubcharts) {
      throw new InputError(`${reason}; run \`helm dependency build\``, { file: parent.origin });
    }
    const remedy = "Run `helm dependency build`.";
    findings.push({ code: "subchart-missing", severity: "warning", message: `${parent.origin} ${reason}`, remedy });
  }
  return { top, charts };
}

function inCharts({ charts }: { charts: Chart[] }, folders: string[]): InputFile[] {
  return charts.flatMap(({ files }) => folders.flatMap((folder) => filesUnder(files, folder)));
}

function manifestsAmong(files: InputFile[], findings: Finding[]): InputFile[] {
  const visible = files.filter(({ path }) => !isHidden(path));
  const others = visible.filter(({ path }) => !isManifestFile(path)).map(({ name }) => name);
  findings.push(...skipped(others, "not .yaml, .yml or .json"));
  return visible.filter(({ path }) => isManifestFile(path));
}

function renderedFiles(input: Input): InputFile[] {
  if ("files" in input) return input.files;
  throw new InputError("is a chart, whose resources are templates; give --resources rendered manifests", {
    file: input.top.origin,
  });
}

async function readPatches(path: string): Promise<JsonObject> {
  const manifest = parseSettings(await readBytes(path), path === "-" ? STDIN : path);
  const patches = isObject(manifest.value) ? manifest.value : {};
  for (const [name, patch] of Object.entries(patches)) {
    if (patch !== null && !isObject(patch)) throw manifest.fault([name], "must be a merge patch, which is a map");
  }
  return patches;
}
