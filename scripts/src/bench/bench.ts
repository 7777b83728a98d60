import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buildSync } from "esbuild";
import type { Cluster } from "../../../hooks/src/cluster/cluster.js";
import { repositoryRoot, startLab, stopLab, type LabOptions, type RunningLab } from "../lab/lab.js";
import type { Sample } from "./measure.js";

export interface Bench {
  lab: RunningLab;
  cluster: Cluster;
  runs: number;
  objects: number;
}

export type Results = Record<string, Sample>;
export type Section = (bench: Bench) => Promise<Results>;

export async function inLab<T>(options: LabOptions, work: (lab: RunningLab) => Promise<T>): Promise<T> {
  const lab = await startLab(await mkdtemp(join(tmpdir(), "crdlift-bench-")), options);
  try {
    return await work(lab);
  } finally {
    await stopLab(lab.dir);
    await rm(lab.dir, { recursive: true, force: true });
  }
}

export const THIS_BUILD = join(repositoryRoot, "dist/crdlift.js");
let build = THIS_BUILD;

export function useBuild(path: string): void {
  build = path;
}

export function command(...args: string[]): string[] {
  return [process.execPath, build, ...args, "--release=bench", "--timeout=1h"];
}

export function crdlift(crds: string, ...flags: string[]): string[] {
  return command("upgrade", `--crds=${crds}`, "--settle=0s", ...flags);
}

export function corpusPath(path: string): string {
  const corpus = resolve(process.env.CRDLIFT_CORPUS ?? join(repositoryRoot, "../shared/corpus"));
  if (!existsSync(corpus)) throw new Error(`this section needs the corpus, at ${corpus} or CRDLIFT_CORPUS`);
  return join(corpus, path);
}

/** The command for one of the yardsticks in bare-client.ts. */
export function bareClient(lab: RunningLab, mode: string, collection: string, input: string, width: number): string[] {
  const client = join(lab.dir, "bare-client.mjs");
  buildSync({ entryPoints: [join(import.meta.dirname, "bare-client.ts")], outfile: client });
  return [process.execPath, client, mode, collection, join(lab.dir, "pki"), input, String(width)];
}
