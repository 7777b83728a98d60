import { join } from "node:path";
import { repositoryRoot } from "../lab/lab.js";
import { run } from "../lab/process.js";
import { toolPath } from "../lab/tools.js";
import { command, corpusPath, crdlift, type Bench, type Results, type Section } from "./bench.js";
import { chartOfBareJobs, floor } from "./floor.js";
import { alternate, idle, measure, total, type Sample, type Side } from "./measure.js";
import { Population } from "./population.js";
import { writeWideCrds } from "./wide-crds.js";

/** What a real upgrade does: changing CRDs, and moving fields. */
export const UPGRADE_SECTIONS: Record<string, Section> = {
  async upgrade(bench) {
    const { kubectl, timed, untimed } = await toolsOf(bench);
    const [old, next] = [corpusPath("prometheus-operator/v0.84.1"), corpusPath("prometheus-operator/v0.93.0/crds")];
    const apply = (crds: string): string[] => [kubectl, "apply", "--server-side", "-f", crds];
    const side =
      (upgrade: (crds: string) => string[], measured = upgrade(next)) =>
      async (): Promise<Sample> => {
        await untimed([kubectl, "delete", "--ignore-not-found", "-f", next]);
        await untimed(upgrade(join(old, "crds")));
        await idle(bench.cluster);
        await untimed([kubectl, "create", "-f", join(old, "objects.yaml")]);
        return timed(measured);
      };
    return alternate(bench.runs, {
      crdlift: side(crdlift),
      kubectl: side(apply),
      floor: side(apply, await floor(bench, next, ["read", "list", "dry run", "write", "list"])),
    });
  },

  wide: (bench) => wide(bench, 100),
  wider: (bench) => wide(bench, 1_000),

  /** Two CRDs of ours, alone and then beside 300 that each hold a copy of themselves in an annotation. */
  async neighbours(bench) {
    const { kubectl, timed, untimed } = await toolsOf(bench);
    let revision = 0;
    const upgrade = async (): Promise<Sample> =>
      timed(crdlift(await writeWideCrds(bench.lab.dir, "ours.example.com", 2, ++revision)));
    await upgrade();
    const alone = await alternate(bench.runs, { alone: upgrade });
    await untimed([
      kubectl,
      "create",
      "--save-config",
      "-f",
      await writeWideCrds(bench.lab.dir, "theirs.example.com", 300, 0),
    ]);
    return { ...alone, ...(await alternate(bench.runs, { "beside 300": upgrade })) };
  },

  /** Each round moves a field in two phases, restores the backup, and moves the field again in one run. */
  async move(bench) {
    const { inPhases, inOneRun, restore } = await movers(bench, bench.objects);
    return alternate(bench.runs, { "pre, then post": inPhases, restore, "one run": inOneRun });
  },

  async "move-many"(bench) {
    const count = bench.objects * 10;
    return alternate(bench.runs, { [`${count} objects`]: (await movers(bench, count)).inPhases });
  },

  /** What the two Jobs add to an upgrade of the example chart that changes no CRD. */
  async helm(bench) {
    const { timed, untimed } = await toolsOf(bench);
    const upgrade = [await toolPath("helm3"), "upgrade", "--install", "gpu", join(repositoryRoot, "chart")];
    await untimed(upgrade);
    const bare = [...upgrade.slice(0, 3), "bare", await chartOfBareJobs(bench.lab.dir)];
    await untimed(bare);
    return alternate(bench.runs, {
      "with the Jobs": () => timed(upgrade),
      "--no-hooks": () => timed([...upgrade, "--no-hooks"]),
      "two Jobs that do nothing": () => timed(bare),
      "the same, --no-hooks": () => timed([...bare, "--no-hooks"]),
    });
  },
};

async function movers(bench: Bench, count: number): Promise<Record<"inPhases" | "inOneRun" | "restore", Side>> {
  const { lab, cluster } = bench;
  const population = await Population.create(lab, cluster, "widgets", count, 1_000);
  const { timed } = await toolsOf(bench);
  const backups = `--backup-dir=${join(lab.dir, "backups")}`;
  let migration = "";
  const upgrade = async (...flags: string[]): Promise<Sample> =>
    timed(crdlift(await population.crdFile(), `--migrations=${migration}`, backups, ...flags));
  const checked = async (sample: Sample): Promise<Sample> => population.checkMoved().then(() => sample);
  return {
    async inPhases() {
      migration = await population.planMove();
      return checked(total([await upgrade("--phase=pre"), await upgrade("--phase=post")]));
    },
    inOneRun: () => upgrade().then(checked),
    restore: () => timed(command("restore", "--yes", backups)),
  };
}

/** Each CRD gains a field and loses one. The sides take turns on the same CRDs, so the server has as many for both. */
async function wide(bench: Bench, count: number): Promise<Results> {
  const { kubectl, timed, untimed } = await toolsOf(bench);
  let revision = 0;
  const next = (): Promise<string> => writeWideCrds(bench.lab.dir, "wide.example.com", count, revision++);
  await untimed(crdlift(await next()));
  return alternate(bench.runs, {
    crdlift: async () => timed(crdlift(await next())),
    kubectl: async () => timed([kubectl, "apply", "--server-side", "--force-conflicts", "-f", await next()]),
    floor: async () =>
      timed(await floor(bench, await next(), ["read", "list", "dry run", "seal", "list", "write", "list"])),
  });
}

interface Tools {
  kubectl: string;
  timed: (program: string[]) => Promise<Sample>;
  untimed: (program: string[]) => Promise<unknown>;
}

async function toolsOf({ lab, cluster }: Bench): Promise<Tools> {
  const env = { KUBECONFIG: lab.kubeconfig, KUBECACHEDIR: join(lab.dir, "cache") };
  return {
    kubectl: await toolPath("kubectl"),
    timed: (program) => idle(cluster).then(() => measure(cluster, [program], env)),
    untimed: ([program = "", ...args]) => run(program, args, { env }),
  };
}
