import { Option, type Command } from "commander";
import { withReadyMade } from "../authoring/ready-made.js";
import { loadRelease } from "../load/release.js";
import { InputError } from "../model/input-error.js";
import type { Release } from "../model/release.js";
import type { Report } from "../model/report.js";
import { prepareRelease } from "../plan/prepare.js";
import { lookUp } from "../run/observe/lookup.js";
import { Upgrade } from "../run/operations/upgrade.js";
import { Run } from "../run/run.js";
import { defineCommand, runCommand } from "./command.js";
import { allowance, failOnFlag, repeated, retired, withPassFlags, withReleaseFlags, workload } from "./flags.js";
import { withRunContext, type RunOptions } from "./run-context.js";
import { sourcesOf, withSourceFlags, type SourceOptions } from "./sources.js";

export interface UpgradeOptions extends RunOptions, SourceOptions {
  settle: number;
}

type ChartIdentity = Pick<RunOptions, "chart" | "appVersion">;

export function addUpgrade(program: Command): void {
  const example = "crdlift upgrade --crds crds/ --migrations migrations/ --release gpu --namespace gpu-system";
  withUpgradeFlags(
    defineCommand(program, "upgrade", "check, apply, migrate and prune a release's CRDs", example),
  ).action(async (options: UpgradeOptions) => {
    // Only the first half can run ahead of Helm: a run of both would take away what it has not judged.
    const beforeHelm = options.beforeHelm && options.phase === "pre";
    await runCommand(options, () => withUpgrade({ ...options, beforeHelm }, (upgrade) => upgrade.run()));
  });
}

export function withUpgradeFlags(command: Command): Command {
  return withPassFlags(withReleaseFlags(withSourceFlags(command), "optional"))
    .option("--app-version <version>", "orders this release against others (default: a chart's appVersion)")
    .option("--chart <name>", "releases of one chart are ordered by their app versions")
    .addOption(
      new Option("--phase <phase>", "only before, or only after, the operator changes").choices(["pre", "post"]),
    )
    .option("--rollback", "this release is an earlier one, whatever its version says")
    .addOption(new Option("--before-helm", "for the Helm plugin: Helm has yet to render the release").hideHelp())
    .option("--allow <code[=crd]>", "turn these errors into warnings; can be repeated", repeated(allowance))
    .addOption(failOnFlag("refuse"))
    .option(
      "--wait-for <[namespace/]kind/name>",
      "the workloads whose rollout post waits for; can be repeated",
      repeated(workload),
    )
    .option("--prune-only-retired", "keep a CRD that has left the release, unless --retired names it")
    .option(
      "--retired <crd[/version]>",
      "a version that nothing uses, or a CRD that may be deleted under --prune-only-retired; can be repeated",
      repeated(retired),
    )
    .option("--copy-in-post <crd>", "copy this CRD's migrated fields only in post; can be repeated", repeated(String));
}

export function identityOf(given: ChartIdentity, { chart }: Pick<Release, "chart">): ChartIdentity {
  return { chart: given.chart ?? chart?.name, appVersion: given.appVersion ?? chart?.appVersion };
}

/** Loads the release and connects. The cluster is asked first, so that CRDs which it already has needn't be parsed. */
export async function withUpgrade(options: UpgradeOptions, work: (upgrade: Run) => Promise<Report>): Promise<Report> {
  const sources = await sourcesOf(options);
  const identity = identityOf(options, sources);
  try {
    return await withRunContext({ ...options, ...identity, settleMs: options.settle }, async (context) => {
      const [lookup, kubernetes] = await Promise.all([lookUp(context), context.cluster.minorVersion()]);
      context.settings.kubernetes = kubernetes;
      const release = prepareRelease(loadRelease(sources, await lookup.crds.madeFrom(sources.crdDigests)));
      return withReadyMade(await work(new Run(context, new Upgrade(context, lookup, release))), release);
    });
  } catch (error) {
    // Bad input is the first thing to hear of, cluster or no cluster.
    if (!(error instanceof InputError)) prepareRelease(loadRelease(sources));
    throw error;
  }
}
