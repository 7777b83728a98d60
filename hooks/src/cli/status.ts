import type { Command } from "commander";
import { targetsOf, type ContextChoice } from "../cluster/contexts.js";
import { eachCluster } from "../fleet/each-cluster.js";
import { loadRelease } from "../load/release.js";
import type { Report } from "../model/report.js";
import { findingFor } from "../report/failure.js";
import { normaliseSpec } from "../schema/normalise.js";
import type { Wanted } from "../status/position.js";
import { readCluster } from "../status/read-cluster.js";
import { statusReport } from "../status/report.js";
import type { ClusterStatus, Selection } from "../status/types.js";
import { defineCommand, type CommonOptions } from "./command.js";
import { effectiveTimeout } from "./duration.js";
import { durationFlag, failOnFlag, wholeNumber } from "./flags.js";
import { CLUSTERS_AT_ONCE, runOnFleet, withContextFlags } from "./fleet.js";
import { sourcesOf, withSourceFlags, type SourceOptions } from "./sources.js";

interface StatusOptions extends Omit<CommonOptions, "context">, ContextChoice, Selection, Partial<SourceOptions> {
  appVersion?: string;
  concurrency: number;
  timeout: number;
  grace: number;
  failOn?: string[];
}

export function addStatus(program: Command): void {
  const description = "show each CRD's owners, state and next step, on one cluster or many; only reads";
  const example = "crdlift status --all-contexts --release gpu --crds chart";
  const command = withContextFlags(withSourceFlags(defineCommand(program, "status", description, example)))
    .option("--release <name>", "only the CRDs that this release owns, or once shipped")
    .option("-n, --namespace <name>", "only those of releases in this namespace")
    .option("--app-version <version>", "the version of --crds (default: a chart's appVersion)")
    .option("--concurrency <number>", "how many clusters to read at once", wholeNumber, CLUSTERS_AT_ONCE)
    .addOption(durationFlag("--timeout <duration>", "when to give up on one cluster", "2m"))
    .addOption(failOnFlag("exit with 1"))
    .addOption(durationFlag("--grace <duration>", "how long an upgrade may take before it counts as unfinished", "0s"))
    .action((options: StatusOptions) => runOnFleet(options, () => status(options)));
  for (const option of command.options) {
    if (option.long === "--crds") option.makeOptionMandatory(false).description += "; adds behind, same or ahead";
    if (option.long === "--migrations" || option.long === "--resources") option.hideHelp();
  }
}

async function status(options: StatusOptions): Promise<Report> {
  const { release, namespace, concurrency, timeout } = options;
  const question = { release, namespace, wanted: await wantedBy(options) };
  const limits = { atOnce: concurrency, timeoutMs: effectiveTimeout(timeout), readOnly: true };
  const clusters = await eachCluster<ClusterStatus>(targetsOf(options), limits, {
    work: async (cluster, context, { signal }) => ({ context, crds: await readCluster(cluster, question, signal) }),
    failed(error, context) {
      const { code, message } = findingFor(error);
      return { context, crds: [], error: { code, message } };
    },
  });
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
