import type { Command } from "commander";
import { adopt } from "../adopt/adopt.js";
import { readLibrary } from "../adopt/vendor.js";
import { checkDestination, writeChart } from "../adopt/write.js";
import { readChart } from "../load/chart.js";
import type { Report } from "../model/report.js";
import { defineCommand, runCommand, type CommonOptions } from "./command.js";

export function addAdopt(program: Command): void {
  defineCommand(
    program,
    "adopt <chart>",
    "write a copy of a chart (a folder or a .tgz) that uses crdlift, with no editing by hand",
    "crdlift adopt gpu-operator-v23.9.0.tgz --out charts/gpu-operator",
  )
    .requiredOption("--out <dir>", "an empty folder, or one that an earlier run wrote")
    .action((chart: string, options: CommonOptions & { out: string }) =>
      runCommand(options, () => adoptInto(chart, options.out)),
    );
}

async function adoptInto(path: string, out: string): Promise<Report> {
  const chart = await readChart(path);
  checkDestination(path, out);
  const { files, steps, findings } = await adopt(chart, await readLibrary());
  writeChart(files, out);
  return {
    status: "done",
    steps,
    findings,
    summary: `Wrote ${chart.name} ${chart.version}, using crdlift, to ${out}.`,
  };
}
