import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { writeKubeconfig } from "../lab/kubeconfig.js";
import { run } from "../lab/process.js";
import { toolPath } from "../lab/tools.js";
import { bareClient, corpusPath, crdlift, type Bench, type Section } from "./bench.js";
import { delayed } from "./delay.js";
import { alternate, idle, measure, type Pipeline, type Sample, type Side, type Sides } from "./measure.js";
import { Population } from "./population.js";

const CEILING_WIDTH = 32;

export const STORAGE_SECTIONS: Record<string, Section> = {
  async migration(bench) {
    const sides = await migrators(
      bench,
      await Population.create(bench.lab, bench.cluster, "widgets", bench.objects, 1_000),
    );
    const { crdlift, ceiling, kubectl, serial } = sides;
    return alternate(bench.runs, { crdlift, ceiling, kubectl, serial });
  },

  /** Other requests that have an object stored again. */
  async requests(bench) {
    const population = await Population.create(bench.lab, bench.cluster, "widgets", bench.objects, 1_000);
    const { crdlift, kubectl, serial, ...others } = await migrators(bench, population);
    return alternate(bench.runs, others);
  },

  /** The switch is crdlift's own, with the default wait. */
  async settle({ lab, cluster, runs, objects }) {
    const population = await Population.create(lab, cluster, "widgets", objects, 1_000);
    const side = (settle: string) => async (): Promise<Sample> => {
      population.planSwitch();
      const sample = await measure(cluster, [crdlift(await population.crdFile(), `--settle=${settle}`)], {
        KUBECONFIG: lab.kubeconfig,
      });
      await population.checkMigrated();
      return sample;
    };
    return alternate(runs, { "--settle 0s": side("0s"), "--settle 60s": side("60s") });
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
    const crds = corpusPath("prometheus-operator/v0.93.0/crds");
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

type Migrator =
  "crdlift" | "ceiling" | "kubectl" | "serial" | "whole" | "json" | "unvalidated" | "put" | "status" | "http2";

async function migrators(
  { lab, cluster }: Bench,
  population: Population,
  server = lab.server,
): Promise<Record<Migrator, Side>> {
  const [kubeconfig, names] = [join(lab.dir, "bench-kubeconfig"), join(lab.dir, "names")];
  await writeKubeconfig(kubeconfig, server, lab.admin);
  await writeFile(names, population.names.join("\n"));
  const kubectl = await toolPath("kubectl");
  const bare = (mode: string): Pipeline => [
    bareClient(lab, mode, server + population.collection, names, CEILING_WIDTH),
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
    whole: side(() => bare("whole")),
    json: side(() => bare("json")),
    unvalidated: side(() => bare("unvalidated")),
    put: side(() => bare("put")),
    status: side(() => bare("status")),
    http2: side(() => bare("http2")),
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
