import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { Cluster } from "../../../hooks/src/cluster/cluster.js";
import { waitFor } from "../lab/process.js";

export interface Sample {
  seconds: number;
  /** Of the measured programs, and of the API server. */
  cpu: number;
  serverCpu: number;
  requests: number;
  writes: number;
  mebibytes: number;
}

/** A pipeline of programs, each as its arguments. */
export type Pipeline = string[][];

/** Times whole commands. Requests are the API server's own count, and memory is the sum of each program's peak RSS. */
export async function measure(cluster: Cluster, pipeline: Pipeline, env: NodeJS.ProcessEnv): Promise<Sample> {
  const before = await requestCounts(cluster);
  const cpuBefore = childrenCpu();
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
  const cpus = { cpu: childrenCpu() - cpuBefore, serverCpu: after.cpu - before.cpu };
  return { seconds, mebibytes, ...cpus, requests: after.all - before.all, writes: after.writes - before.writes };
}

export function medianOf(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? NaN) + (sorted[sorted.length >> 1] ?? NaN)) / 2;
}

export function total(samples: Sample[]): Sample {
  const sum = combined((key) => samples.reduce((all, sample) => all + sample[key], 0));
  return { ...sum, mebibytes: Math.max(...samples.map(({ mebibytes }) => mebibytes)) };
}

export type Side = () => Promise<Sample>;
export type Sides = Record<string, Side>;

/** Gives each side's rounds. */
export async function takeTurns<T>(
  runs: number,
  sides: Record<string, () => Promise<T>>,
): Promise<Record<string, T[]>> {
  const rounds: Record<string, T[]> = {};
  for (let round = 1; round <= runs; round++) {
    for (const [name, side] of Object.entries(sides)) {
      const result = await side();
      (rounds[name] ??= []).push(result);
      process.stderr.write(`round ${round}, ${name}: ${JSON.stringify(result)}\n`);
    }
  }
  return rounds;
}

/** The sides take turns, and each gets the median of its rounds. */
export async function alternate(runs: number, sides: Sides): Promise<Record<string, Sample>> {
  const median = (samples: Sample[]): Sample => combined((key) => medianOf(samples.map((sample) => sample[key])));
  const rounds = Object.entries(await takeTurns(runs, sides));
  return Object.fromEntries(rounds.map(([name, samples]) => [name, median(samples)]));
}

/** After a large CRD changes, the server goes on building its OpenAPI documents for a while. */
export async function idle(cluster: Cluster): Promise<void> {
  await waitFor(
    "the API server to be idle",
    async () => {
      const started = performance.now();
      const before = await requestCounts(cluster);
      // With a thousand CRDs, the metrics themselves take much of a second.
      const pauseMs = Math.max(1_000, 10 * (performance.now() - started));
      await cluster.sleep(pauseMs);
      return (await requestCounts(cluster)).cpu - before.cpu < pauseMs / 4_000;
    },
    { timeoutMs: 900_000 },
  );
}

function combined(of: (key: keyof Sample) => number): Sample {
  const [seconds, cpu, serverCpu] = [of("seconds"), of("cpu"), of("serverCpu")];
  return { seconds, cpu, serverCpu, requests: of("requests"), writes: of("writes"), mebibytes: of("mebibytes") };
}

/** The kernel adds a child's time to its parent's when it ends, in hundredths of a second. */
function childrenCpu(): number {
  const [user, system] = readFileSync("/proc/self/stat", "utf8").replace(/.*\) /, "").split(" ").slice(13, 15);
  return (Number(user) + Number(system)) / 100;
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
async function requestCounts(cluster: Cluster): Promise<{ all: number; writes: number; cpu: number }> {
  const metrics = await cluster.text({ path: "/metrics" });
  const cpu = Number(/^process_cpu_seconds_total (.*)/m.exec(metrics)?.[1]);
  const lines = metrics
    .split("\n")
    .filter(
      (line) => line.startsWith("apiserver_request_total{") && !/verb="WATCH"|resource="leases"|\/metrics/.test(line),
    );
  const sum = (some: string[]): number => some.reduce((all, line) => all + Number(line.split(" ").at(-1)), 0);
  const isWrite = (line: string): boolean => !/verb="(GET|LIST)"|dry_run="All"|accessreviews/.test(line);
  return { all: sum(lines), writes: sum(lines.filter(isWrite)), cpu };
}
