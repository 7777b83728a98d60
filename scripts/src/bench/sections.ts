import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { buildSync } from "esbuild";
import type { Cluster } from "../../../hooks/src/cluster/cluster.js";
import { writeKubeconfig } from "../lab/kubeconfig.js";
import { repositoryRoot, type RunningLab } from "../lab/lab.js";
import { run, waitFor } from "../lab/process.js";
import { toolPath } from "../lab/tools.js";
import { delayed } from "./delay.js";
import { measure, median, type Pipeline, type Sample } from "./measure.js";
import { Population } from "./population.js";

export interface Bench {
  lab: RunningLab;
  cluster: Cluster;
  runs: number;
  objects: number;
}

export type Results = Record<string, Sample>;
type Sides = Record<string, () => Promise<Sample>>;

const crdlift = (crds: string): string[] => [
  process.execPath,
  join(repositoryRoot, "dist/crdlift.js"),
  "upgrade",
  `--crds=${crds}`,
  "--release=bench",
  "--settle=0s",
  "--timeout=1h",
];
const CEILING_WIDTH = "32";

export const SECTIONS: Record<string, (bench: Bench) => Promise<Results>> = {
  async migration(bench) {
    const sides = await migrators(
      bench,
      await Population.create(bench.lab, bench.cluster, "widgets", bench.objects, 1_000),
    );
    return alternate(bench.runs, sides);
  },

  async latency(bench) {
    const population = await Population.create(bench.lab, bench.cluster, "gadgets", bench.objects, 1_000);
    const { crdlift, serial } = await migrators(bench, population, await delayed(bench.lab.server, 20));
    return alternate(bench.runs, { crdlift, serial });
  },

  async many(bench) {
    const few = await checked(bench, "gizmos", bench.objects, 1_000);
    return {
      [`${bench.objects} objects`]: few,
      [`${bench.objects * 10} objects`]: await checked(bench, "doodads", bench.objects * 10, 1_000),
    };
  },

  async large(bench) {
    return { [`${bench.objects / 5} objects of 200 KB`]: await checked(bench, "blobs", bench.objects / 5, 200_000) };
  },

  async apply({ lab, cluster, runs }) {
    const corpus = resolve(process.env.CRDLIFT_CORPUS ?? join(repositoryRoot, "../shared/corpus"));
    const crds = join(corpus, "prometheus-operator/v0.93.0/crds");
    if (!existsSync(crds)) throw new Error(`this section needs the corpus, at ${corpus} or CRDLIFT_CORPUS`);
    const kubectl = await toolPath("kubectl");
    const env = { KUBECONFIG: lab.kubeconfig, KUBECACHEDIR: join(lab.dir, "cache") };
    const sides = (name: string, command: string[]): Sides => ({
      async [`${name}, install`]() {
        await run(kubectl, ["delete", "--ignore-not-found", "-f", crds], { env });
        await idle(cluster);
        return measure(cluster, [command], env);
      },
      [`${name}, unchanged`]: () => idle(cluster).then(() => measure(cluster, [command], env)),
    });
    return alternate(runs, {
      ...sides("crdlift", crdlift(crds)),
      ...sides("kubectl", [kubectl, "apply", "--server-side", "-f", crds]),
    });
  },
};

async function alternate(runs: number, sides: Sides): Promise<Results> {
  const samples = Object.keys(sides).map((): Sample[] => []);
  for (let round = 1; round <= runs; round++) {
    for (const [i, [name, side]] of Object.entries(sides).entries()) {
      samples[i]?.push(await side());
      process.stderr.write(`round ${round}, ${name}: ${samples[i]?.at(-1)?.seconds.toFixed(2)} s\n`);
    }
  }
  return Object.fromEntries(Object.keys(sides).map((name, i) => [name, median(samples[i] ?? [])]));
}

async function migrators(
  { lab, cluster }: Bench,
  population: Population,
  server = lab.server,
): Promise<Record<"crdlift" | "ceiling" | "kubectl" | "serial", () => Promise<Sample>>> {
  const [kubeconfig, names, client] = ["bench-kubeconfig", "names", "bare-client.mjs"].map((file) =>
    join(lab.dir, file),
  ) as [string, string, string];
  await writeKubeconfig(kubeconfig, server, lab.admin);
  await writeFile(names, population.names.join("\n"));
  buildSync({ entryPoints: [join(import.meta.dirname, "bare-client.ts")], outfile: client });
  const kubectl = await toolPath("kubectl");
  const bare = (mode: string): Pipeline => [
    [process.execPath, client, mode, server + population.collection, join(lab.dir, "pki"), names, CEILING_WIDTH],
  ];
  const side = (pipeline: () => Pipeline | Promise<Pipeline>) => async (): Promise<Sample> => {
    await population.switchStorage();
    const sample = await measure(cluster, await pipeline(), {
      KUBECONFIG: kubeconfig,
      KUBECACHEDIR: join(lab.dir, "cache"),
    });
    await population.checkMigrated();
    return sample;
  };
  return {
    crdlift: side(async () => [crdlift(await population.crdFile())]),
    ceiling: side(() => bare("ceiling")),
    kubectl: side(() => [
      [kubectl, "get", population.resource, "-A", "-o", "json"],
      [kubectl, "replace", "-f", "-"],
    ]),
    serial: side(() => bare("serial")),
  };
}

/** A migration in which every object is also checked against new rules. */
async function checked({ lab, cluster, runs }: Bench, plural: string, count: number, bytes: number): Promise<Sample> {
  const population = await Population.create(lab, cluster, plural, count, bytes);
  const side = async (): Promise<Sample> => {
    await population.switchStorage();
    const sample = await measure(cluster, [crdlift(await population.crdFile(true))], { KUBECONFIG: lab.kubeconfig });
    await population.checkMigrated();
    return sample;
  };
  return (await alternate(runs, { [plural]: side }))[plural] as Sample;
}

/** After a large CRD changes, the server goes on building its OpenAPI documents for a while. */
async function idle(cluster: Cluster): Promise<void> {
  const cpuSeconds = async (): Promise<number> =>
    Number(/^process_cpu_seconds_total (.*)/m.exec(await cluster.text({ path: "/metrics" }))?.[1]);
  await waitFor("the API server to be idle", async () => {
    const before = await cpuSeconds();
    await cluster.sleep(1_000);
    return (await cpuSeconds()) - before < 0.25;
  });
}
