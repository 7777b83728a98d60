import { setFlagsFromString } from "node:v8";
import { Option, type Command } from "commander";
import { targetsOf, type ContextChoice } from "../cluster/contexts.js";
import { loadRelease } from "../load/release.js";
import type { Report } from "../model/report.js";
import { normaliseSpec } from "../schema/normalise.js";
import type { Wanted } from "../status/position.js";
import { readFleet } from "../status/read-fleet.js";
import { statusReport } from "../status/report.js";
import type { Selection } from "../status/types.js";
import { defineCommand, runCommand, type CommonOptions } from "./command.js";
import { effectiveTimeout } from "./duration.js";
import { durationFlag, repeated, wholeNumber } from "./flags.js";
import { sourcesOf, withSourceFlags, type SourceOptions } from "./sources.js";

interface StatusOptions extends Omit<CommonOptions, "context">, ContextChoice, Selection, Partial<SourceOptions> {
  appVersion?: string;
  concurrency: number;
  timeout: number;
}

const DEFAULT_CONCURRENCY = 4;

export function addStatus(program: Command): void {
  const description = "show each CRD's owners, state and next step, on one cluster or many; only reads";
  const example = "crdlift status --all-contexts --release gpu --crds chart";
  const command = withSourceFlags(defineCommand(program, "status", description, example))
    .addOption(new Option("--all-contexts", "ask every context of the kubeconfig").conflicts("context"))
    .option("--release <name>", "only the CRDs that this release owns, or once shipped")
    .option("-n, --namespace <name>", "only those of releases in this namespace")
    .option("--app-version <version>", "the version of --crds (default: a chart's appVersion)")
    .option("--concurrency <number>", "how many clusters to read at once", wholeNumber, DEFAULT_CONCURRENCY)
    .addOption(durationFlag("--timeout <duration>", "when to give up on one cluster", "2m"))
    .action(async (options: StatusOptions) => {
      await runCommand({ ...options, context: undefined }, () => status(options));
      // A credential plugin that hangs would keep this process alive.
      process.stdout.write("", () => setTimeout(() => process.exit(), 1_000).unref());
    });
  for (const option of command.options) {
    if (option.long === "--context") option.argParser(repeated(String)).description += "; can be repeated";
    if (option.long === "--crds") option.makeOptionMandatory(false).description += "; adds behind, same or ahead";
    if (option.long === "--migrations" || option.long === "--resources") option.hideHelp();
  }
}

async function status(options: StatusOptions): Promise<Report> {
  // Each cluster leaves megabytes of schemas behind. Left alone, V8 lets them pile up to twice the memory.
  setFlagsFromString("--optimize-for-size");
  const { release, namespace, concurrency, timeout } = options;
  const question = { release, namespace, wanted: await wantedBy(options) };
  const clusters = await readFleet(targetsOf(options), question, { concurrency, timeoutMs: effectiveTimeout(timeout) });
  return statusReport(clusters, options);
}

async function wantedBy({ crds: paths, ...options }: StatusOptions): Promise<Wanted | undefined> {
  if (!paths) return undefined;
  const { crds, chart } = loadRelease(await sourcesOf({ ...options, crds: paths }));
  return {
    crds: new Map(crds.map(({ crd }) => [crd.metadata.name, { ...crd, spec: normaliseSpec(crd.spec) }])),
    chart: chart?.name,
    appVersion: options.appVersion ?? chart?.appVersion,
  };
}
