import { join } from "node:path";
import { Api } from "../lab/api.js";
import { runHelm } from "../lab/helm.js";
import { admitJob, createQueues, KueueClient, kueueValues, NEW_KUEUE, OLD_KUEUE, type Outages } from "../lab/kueue.js";
import { repositoryRoot, type RunningLab } from "../lab/lab.js";
import { imagesOf, missingFrom } from "../lab/operators.js";
import { run, waitFor } from "../lab/process.js";
import { toolPath } from "../lab/tools.js";
import { inLab } from "./bench.js";
import { medianOf, takeTurns } from "./measure.js";

/** Prepares an upgrade, and gives Helm's arguments for it. */
type Upgrader = (lab: RunningLab) => Promise<string[]>;

const UPGRADERS: Record<string, Upgrader> = {
  "plain Helm": () => Promise.resolve(["upgrade", "kueue", NEW_KUEUE.chart]),
  async "the plugin"(lab) {
    await runHelm("helm3", lab, ["plugin", "install", join(repositoryRoot, "plugin")]);
    return ["crdlift", "upgrade", "kueue", NEW_KUEUE.chart, "--crdlift-settle=5s"];
  },
  async "the adopted chart"(lab) {
    const out = join(lab.dir, "adopted");
    const adopt = [join(repositoryRoot, "dist/crdlift.js"), "adopt", NEW_KUEUE.chart, "--out", out];
    await run(process.execPath, adopt, { env: { HELM_BIN: await toolPath("helm3") } });
    return ["upgrade", "kueue", out, "--set=crdlift.settle=5s"];
  },
};

type Round = Outages & { longest: number; seconds: number };

/** For how long the real Kueue fails its users while it is upgraded. Each round has a new lab. */
export async function kueueOutages(runs: number): Promise<string> {
  const missing = missingFrom([OLD_KUEUE, NEW_KUEUE]);
  if (missing) return `kueue is skipped: ${missing}`;
  const options = { podNetwork: true, images: imagesOf([OLD_KUEUE, NEW_KUEUE]) };
  const sides = Object.entries(UPGRADERS).map(
    ([name, upgrader]) => [name, () => inLab(options, (lab) => round(lab, upgrader))] as const,
  );
  const rows = Object.entries(await takeTurns(runs, Object.fromEntries(sides))).map(([side, rounds]) => {
    const columns = ["longest", "creating", "admitting", "reading", "seconds"] as const;
    return `| ${side} | ${columns.map((key) => medianOf(rounds.map((one) => one[key])).toFixed(1)).join(" | ")} |`;
  });
  const head = "| kueue | Longest outage, s | Creating Jobs | Admitting Jobs | Reading at v1beta1 | The command |";
  return [head, "|---|--:|--:|--:|--:|--:|", ...rows].join("\n");
}

async function round(lab: RunningLab, upgrader: Upgrader): Promise<Round> {
  const helm = (args: string[]): Promise<unknown> =>
    runHelm("helm3", lab, [...args, "--namespace=kueue-system", "--wait"]);
  const api = new Api(lab.server, lab.admin);
  await helm(["install", "kueue", OLD_KUEUE.chart, "--create-namespace", ...kueueValues(OLD_KUEUE)]);
  await createQueues(api);
  const upgrade = await upgrader(lab);
  await admitJob(api);

  const client = new KueueClient(api, 500);
  const started = performance.now();
  let seconds: number;
  let outages: Outages;
  try {
    await helm([...upgrade, ...kueueValues(NEW_KUEUE)]);
    seconds = (performance.now() - started) / 1_000;
    // Plain Helm returns while the old pod may still be the one that admits.
    await waitFor("the old pod to end", () => hasOnePod(api), { intervalMs: 500 });
    await admitJob(api);
  } finally {
    outages = await client.stop();
    api.close();
  }
  return { ...outages, longest: Math.max(outages.creating, outages.admitting, outages.reading), seconds };
}

async function hasOnePod(api: Api): Promise<boolean> {
  const path = "/api/v1/namespaces/kueue-system/pods?labelSelector=control-plane=controller-manager";
  return (await api.send<{ items: unknown[] }>("GET", path)).items.length === 1;
}
