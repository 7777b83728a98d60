import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "../cluster/connect.js";
import { ignoring } from "../cluster/errors.js";
import { NAMESPACES, pathOf } from "../cluster/paths.js";
import { readChart } from "../load/chart.js";
import { isOn, only, parseArguments, separate, valueOf, written, type HelmArguments } from "./arguments.js";
import { extract } from "./extract.js";
import { withLocalChart } from "./fetch-chart.js";
import { askHelm, crdlift, helm } from "./programs.js";
import { targetOf, type Target } from "./target.js";
import { effectiveValues, storedValues, withSavedValues } from "./values.js";

export type Verb = "upgrade" | "plan";

/** `helm upgrade`, between crdlift's two phases. Throws an Exit when one of the three fails. */
export async function runPlugin(verb: Verb, args: readonly string[]): Promise<void> {
  const { own, helm: theirs } = separate(args);
  // Helm checks its flags before it prints its help, so a misspelt one stops the run before any write.
  const given = parseArguments(theirs, await askHelm(["upgrade", "--help", ...theirs]));
  const target = targetOf(given.flags, process.env);
  const scratch = await mkdtemp(join(tmpdir(), "crdlift-helm-"));
  try {
    const command = await withLocalChart(await withSavedValues(given, scratch), scratch);
    const stored = await storedValues(command, target);
    // Helm refuses this, in its own words.
    if (verb === "upgrade" && !stored && !isOn(command.flags, "--install")) return await helmUpgrade(command);

    const chart = await readChart(command.chart);
    const hooksRun = verb === "upgrade" && !isOn(command.flags, "--no-hooks") && !isOn(command.flags, "--dry-run");
    const inputs = await extract(chart, await effectiveValues(command.flags, stored ?? {}, scratch), hooksRun, scratch);
    if (inputs.length === 0) {
      say("no CRD in crds/ needs the plugin");
      return verb === "upgrade" ? await helmUpgrade(command) : undefined;
    }
    const identity = [
      `--release=${command.release}`,
      `--chart=${chart.name}`,
      `--app-version=${chart.appVersion ?? chart.version}`,
    ];
    const engine = [
      ...inputs,
      ...identity,
      ...connection(target),
      ...written(only(command.flags, ["--timeout"])),
      ...own,
    ];
    if (verb === "upgrade") return await upgrade(command, target, engine);
    await crdlift(
      ["plan", "--before-helm", ...(valueOf(command.flags, "--output") === "json" ? ["--output=json"] : []), ...engine],
      "inherit",
    );
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function upgrade(command: HelmArguments, target: Target, engine: string[]): Promise<void> {
  // On an install, Helm 4 would apply crds/ over what crdlift has written.
  const skipping = { ...command, flags: [...command.flags, { name: "--skip-crds" }] };
  if (isOn(command.flags, "--dry-run")) {
    await crdlift(["plan", "--before-helm", ...engine], "stderr");
    return helmUpgrade(skipping, "nothing was written, so Helm knows no kind or field that this release adds");
  }
  if (isOn(command.flags, "--create-namespace") && isOn(command.flags, "--install")) await createNamespace(target);
  await crdlift(["upgrade", "--phase=pre", "--before-helm", ...engine], "stderr");
  await helmUpgrade(skipping, "the CRDs serve both the old and the new release, and it is safe to run this again");
  await crdlift(["upgrade", "--phase=post", ...engine], "stderr");
}

async function helmUpgrade({ release, chart, flags }: HelmArguments, ifItFails?: string): Promise<void> {
  try {
    await helm(["upgrade", ...written(flags), "--", release, chart]);
  } catch (error) {
    if (ifItFails) say(ifItFails);
    throw error;
  }
}

function connection({ namespace, kubeconfig, context }: Target): string[] {
  return Object.entries({ namespace, kubeconfig, context }).flatMap(([name, value]) =>
    value ? `--${name}=${value}` : [],
  );
}

/** As Helm makes it, only sooner: the lock and the backups live there. */
async function createNamespace({ namespace: name, kubeconfig, context }: Target): Promise<void> {
  const cluster = await connect({ kubeconfig, context });
  try {
    const body = { metadata: { name, labels: { name } } };
    const query = { fieldManager: "helm" };
    await cluster.request({ method: "POST", path: pathOf(NAMESPACES), body, query }).catch(ignoring(403, 409));
  } finally {
    cluster.close();
  }
}

function say(message: string): void {
  process.stderr.write(`crdlift: ${message}.\n`);
}
