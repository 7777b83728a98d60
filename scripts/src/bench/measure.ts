import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { Cluster } from "../../../hooks/src/cluster/cluster.js";

export interface Sample {
  seconds: number;
  requests: number;
  writes: number;
  mebibytes: number;
}

/** A pipeline of programs, each as its arguments. */
export type Pipeline = string[][];

/** Times whole commands. Requests are the API server's own count, and memory is the sum of each program's peak RSS. */
export async function measure(cluster: Cluster, pipeline: Pipeline, env: NodeJS.ProcessEnv): Promise<Sample> {
  const before = await requestCounts(cluster);
  const started = performance.now();
  const children = pipeline.map(([program = "", ...args]) => spawn(program, args, { env: { ...process.env, ...env } }));
  const peaks = children.map(() => 0);
  let errors = "";
  for (const [i, child] of children.entries()) {
    const next = children[i + 1];
    if (next) child.stdout.pipe(next.stdin);
    else child.stdout.on("data", (chunk: Buffer) => (errors = (errors + chunk.toString()).slice(-2_000)));
    child.stderr.on("data", (chunk: Buffer) => (errors = (errors + chunk.toString()).slice(-2_000)));
  }
  const timer = setInterval(() => children.forEach(({ pid }, i) => (peaks[i] = peakOf(pid) ?? peaks[i] ?? 0)), 50);
  const codes = await Promise.all(children.map(async (child) => (await once(child, "close"))[0] as number));
  const seconds = (performance.now() - started) / 1_000;
  clearInterval(timer);
  if (codes.some((code) => code !== 0)) throw new Error(`${pipeline[0]?.join(" ")} failed:\n${errors}`);
  const after = await requestCounts(cluster);
  const mebibytes = peaks.reduce((sum, peak) => sum + peak, 0);
  return { seconds, mebibytes, requests: after.all - before.all, writes: after.writes - before.writes };
}

export function median(samples: Sample[]): Sample {
  const of = (key: keyof Sample): number => {
    const sorted = samples.map((sample) => sample[key]).sort((a, b) => a - b);
    return ((sorted[(sorted.length - 1) >> 1] ?? NaN) + (sorted[sorted.length >> 1] ?? NaN)) / 2;
  };
  return { seconds: of("seconds"), requests: of("requests"), writes: of("writes"), mebibytes: of("mebibytes") };
}

function peakOf(pid: number | undefined): number | undefined {
  try {
    const kibibytes = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
    return kibibytes === undefined ? undefined : Number(kibibytes) / 1_024;
  } catch {
    return undefined;
  }
}

/** Leases are left out: the API server renews one of its own. */
async function requestCounts(cluster: Cluster): Promise<{ all: number; writes: number }> {
  const lines = (await cluster.text({ path: "/metrics" }))
    .split("\n")
    .filter(
      (line) => line.startsWith("apiserver_request_total{") && !/verb="WATCH"|resource="leases"|\/metrics/.test(line),
    );
  const sum = (some: string[]): number => some.reduce((total, line) => total + Number(line.split(" ").at(-1)), 0);
  const isWrite = (line: string): boolean => !/verb="(GET|LIST)"|dry_run="All"|accessreviews/.test(line);
  return { all: sum(lines), writes: sum(lines.filter(isWrite)) };
}
