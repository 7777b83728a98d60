import { existsSync } from "node:fs";
import type { Command } from "commander";
import type { KeptResources } from "../adopt/kept-resources.js";
import { readLibrary } from "../adopt/vendor.js";
import { adoptAndVerify } from "../adopt/verify.js";
import { checkDestination, writeChart } from "../adopt/write.js";
import { Exit } from "../helm/programs.js";
import { withScratch, type RenderOptions } from "../helm/render.js";
import { readChart } from "../load/chart.js";
import { withAllowed } from "../model/chart-codes.js";
import { hasError } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import type { Report } from "../model/report.js";
import { pull } from "../plugin/fetch-chart.js";
import { defineCommand, runCommand, type CommonOptions } from "./command.js";
import { repeated } from "./flags.js";
import { withValueFlags } from "./sources.js";

interface AdoptFlags extends CommonOptions, RenderOptions {
  out: string;
  keepResources?: KeptResources;
  allow?: string[];
  repo?: string;
  version?: string;
  plainHttp?: boolean;
}

export function addAdopt(program: Command): void {
  const command = defineCommand(
    program,
    "adopt <chart>",
    "write a copy of a chart (a folder, a .tgz, REPO/NAME or oci://…) that uses crdlift, with no editing by hand",
    "crdlift adopt oci://quay.io/jetstack/charts/cert-manager --version v1.19.6 --out charts/cert-manager",
  );
  withKeepResources(withValueFlags(command))
    .requiredOption("--out <dir>", "an empty folder, or one that an earlier run wrote")
    .option("--allow <code[=crd]>", "turn these errors into warnings; can be repeated", repeated(String))
    .option("--repo <url>", "the chart repository, as for Helm")
    .option("--version <constraint>", "the chart's version, as for Helm")
    .option("--plain-http", "reach an OCI registry without TLS")
    .action((chart: string, options: AdoptFlags) =>
      runCommand(options, () =>
        withScratch(async (scratch) => adoptInto(await locate(chart, options, scratch), options)),
      ),
    );
}

export function withKeepResources(command: Command): Command {
  return command.option(
    "--keep-resources [kind]",
    "leave custom resources, or those of this kind, in the manifest; can be repeated",
    (kind: string, earlier: KeptResources = []) => earlier === true || [...earlier, ...kind.split(",")],
  );
}

async function locate(chart: string, { repo, version, plainHttp }: AdoptFlags, scratch: string): Promise<string> {
  const isRemote = repo !== undefined || (!existsSync(chart) && /^(?:\w+:\/\/|\w[\w.-]*\/[\w-]+$)/.test(chart));
  if (!isRemote) return chart;
  const flags = Object.entries({ repo, version, "plain-http": plainHttp }).flatMap(([name, value]) =>
    value === undefined ? [] : [{ name: `--${name}`, value: String(value) }],
  );
  return pull(chart, flags, scratch).catch((error: Error) => {
    const reason = error instanceof Exit ? error.reason : error.message;
    throw new InputError(`no such file or folder, and Helm can't fetch it: ${reason}`, { file: chart });
  });
}

async function adoptInto(path: string, options: AdoptFlags): Promise<Report> {
  const { out, allow = [] } = options;
  const chart = await readChart(path);
  checkDestination(path, out);
  const { files, steps, crds, ...log } = await adoptAndVerify(chart, await readLibrary(), options);
  const findings = withAllowed(log.findings, allow);
  const left = new Set(
    findings.flatMap(({ code, crd, message }) => (code === "crd-not-moved" ? [crd ?? message] : [])),
  );
  const taken = crds.filter((name) => !left.has(name)).length;
  const tally = `${taken} of ${taken + left.size} CRDs`;
  if (hasError(findings)) {
    return { status: "refused", steps: [], findings, summary: `Nothing was written. crdlift would have ${tally}.` };
  }
  writeChart(files, out);
  return {
    status: "done",
    steps,
    findings,
    summary: `Wrote ${chart.name} ${chart.version} to ${out}. crdlift has ${tally}.`,
  };
}
