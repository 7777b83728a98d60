import { existsSync, statSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import type { Command } from "commander";
import { isChartFolder } from "../load/chart.js";
import { unreadable, type InputFile } from "../load/files.js";
import { PACK_SUFFIX, writePack, type PackSource } from "../load/pack.js";
import { loadRelease, readSources } from "../load/release.js";
import { counted } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import { sha256 } from "../model/json.js";
import type { Report } from "../model/report.js";
import { defineCommand, runCommand, type CommonOptions } from "./command.js";

export function addPack(program: Command): void {
  defineCommand(
    program,
    "pack <path...>",
    "compress CRDs that are too large to travel in a chart as text",
    "crdlift pack config/crd --out chart/crdlift/crds",
  )
    .requiredOption("--out <path>", `a file named *${PACK_SUFFIX}, or a folder that gets crds${PACK_SUFFIX}`)
    .action((paths: string[], options: CommonOptions & { out: string }) =>
      runCommand(options, () => pack(paths, options.out)),
    );
}

async function pack(paths: string[], out: string): Promise<Report> {
  const file = out.endsWith(PACK_SUFFIX) ? out : join(out, `crds${PACK_SUFFIX}`);
  if (file !== out && /\.(?:json|ya?ml|br|gz|tgz)$/i.test(out)) {
    throw new InputError(`--out must be a folder, or a file named *${PACK_SUFFIX}`, { file: out });
  }
  // The pack that is being replaced may lie among its own sources.
  const sources = await readSources({ crds: paths, migrations: [], resources: [], except: file });
  const { crds, findings } = loadRelease(sources);
  const text = writePack(
    crds.map(({ crd }) => crd),
    await describeSources(sources.crdFiles, dirname(file)),
    paths.filter(isPlainFolder).map((path) => pathFrom(dirname(file), path) || "."),
  );
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(`${file}.${process.pid}`, text);
    await rename(`${file}.${process.pid}`, file);
  } catch (error) {
    throw unreadable(error, file);
  }
  const size = `${Math.ceil(text.length / 1024)} KiB`;
  return {
    status: "done",
    steps: [],
    findings,
    summary: `Packed ${counted(crds.length, "CRD")} into ${file} (${size}).`,
  };
}

function isPlainFolder(path: string): boolean {
  return path !== "-" && statSync(path).isDirectory() && !isChartFolder(path);
}

function pathFrom(folder: string, path: string): string {
  return relative(folder, path).split(sep).join("/");
}

/** Only files on disk can be looked at again: not a pipe, nor the inside of an archive. */
async function describeSources(files: InputFile[], folder: string): Promise<PackSource[]> {
  const sources = new Map<string, string>();
  for (const file of files.filter(({ name }) => existsSync(name) && !/^\/(?:dev|proc)\//.test(name))) {
    sources.set(pathFrom(folder, file.name), sha256(await file.read()));
  }
  return [...sources].map(([path, digest]) => ({ path, sha256: digest }));
}
