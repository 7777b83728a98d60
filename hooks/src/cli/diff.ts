import { Option, type Command } from "commander";
import { allows } from "../authoring/allowance.js";
import { withReadyMade } from "../authoring/ready-made.js";
import { loadComparison, type Comparison, type ComparisonOptions } from "../authoring/releases.js";
import { scaffold } from "../authoring/scaffold.js";
import { backupTable, changeFinding, verdictOn } from "../authoring/verdict.js";
import { hasError } from "../model/finding.js";
import { showValues } from "../model/hidden.js";
import type { Report } from "../model/report.js";
import { defineCommand, reportFailure, runCommand, type CommonOptions } from "./command.js";
import { repeated } from "./flags.js";
import { withValueFlags } from "./sources.js";

interface DiffOptions extends CommonOptions, ComparisonOptions {
  only?: "breaking";
  scaffold?: boolean;
}

export function addDiff(program: Command): void {
  withValueFlags(
    defineCommand(
      program,
      "diff <old> <new>",
      "say whether a change to CRDs breaks anybody, without a cluster",
      "crdlift diff released/crds crds --migrations migrations --output markdown",
    ),
  )
    .option("--migrations <path>", "migrations that cover changes; a chart brings its own", repeated(String))
    .option(
      "--allow <code[=crd][:path]>",
      "report these breaking changes as warnings; a path alone will do",
      repeated(String),
    )
    .addOption(new Option("--only <impact>", "leave out the other changes").choices(["breaking"]))
    .addOption(new Option("--scaffold", "print a draft migration for the open changes").conflicts(["output", "only"]))
    .action(async (before: string, after: string, options: DiffOptions) => {
      showValues();
      const loading = loadComparison({ before, after }, options);
      if (!options.scaffold) return runCommand(options, async () => diff(await loading, options));
      await loading
        .then(({ crds, migrations }) => process.stdout.write(scaffold(crds, migrations)))
        .catch((error: unknown) => reportFailure(options, error));
    });
}

function diff(comparison: Comparison, { only }: DiffOptions): Promise<Report> {
  const { crds, migrations, allowed } = comparison;
  const verdict = verdictOn(comparison);
  const { changes, counts, fromBackup } = verdict;
  const listed = changes
    .filter(({ impact }) => !only || impact === only)
    .map((change) => {
      const whenOpen = allows(allowed, change.code, change.crd, change.path) ? "warning" : "error";
      return changeFinding(change, change.impact === "breaking" ? whenOpen : "info");
    });
  const findings = [...listed, ...(only ? [] : verdict.oneWay), ...comparison.findings];
  const accepted = changes.length > 0 ? "planned" : "unchanged";
  const report: Report = {
    status: hasError(findings) ? "refused" : accepted,
    steps: [],
    findings,
    tables: only ? [] : backupTable(verdict),
    summary: verdict.tally,
    extra: { counts, fromBackup },
  };
  return withReadyMade(report, { crds: crds.after.map((crd) => ({ crd })), migrations });
}
