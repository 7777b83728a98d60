import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { Option, type Command } from "commander";
import type { Cluster } from "../cluster/cluster.js";
import { connect, type ConnectOptions } from "../cluster/connect.js";
import { isApiError } from "../cluster/errors.js";
import { showValues } from "../model/hidden.js";
import { InputError } from "../model/input-error.js";
import type { Report, Status } from "../model/report.js";
import { findingFor } from "../report/failure.js";
import { OUTPUTS, render, type Output } from "../report/render.js";
import { renderFindings } from "../report/text.js";
import { Halt } from "../run/context.js";

/** The flags of every command. */
export interface CommonOptions {
  output: Output;
  verbose?: boolean;
  kubeconfig?: string;
  context?: string;
  terminationLog?: string;
  saidLog?: string;
}

const EXIT_CODES: Record<Status, number> = { unchanged: 0, planned: 0, done: 0, refused: 1, failed: 3 };
export const BAD_INPUT = 2;
const TERMINATION_MESSAGE_BYTES = 4_000;

/** A subcommand with the common flags, and an example in its help. */
export function defineCommand(program: Command, usage: string, description: string, example: string): Command {
  return program
    .command(usage)
    .description(description)
    .addOption(new Option("-o, --output <format>", "how to print the result").choices(OUTPUTS).default("text"))
    .option("--verbose", "list every step and finding, where like ones are otherwise folded")
    .option("--show-values", "show the strings of the cluster's objects, which may be secret")
    .on("option:show-values", () => showValues())
    .option("--kubeconfig <file>", "the kubeconfig to use, in place of KUBECONFIG")
    .option("--context <name>", "the kubeconfig context to use")
    .addOption(new Option("--termination-log <file>", "where a pod's closing message goes").hideHelp())
    .addOption(new Option("--said-log <file>", "for the Helm plugin: the findings that it has printed").hideHelp())
    .addHelpText("after", `\nExample:\n  ${example}`);
}

/** Does a command's work, prints its report or its failure, and sets the exit code. */
export async function runCommand(options: CommonOptions, work: () => Promise<Report> | Report): Promise<void> {
  let report: Report;
  try {
    report = await work();
    process.exitCode = EXIT_CODES[report.status];
    process.stdout.write(render(options.saidLog ? withNews(report, options.saidLog) : report, options.output, options));
  } catch (error) {
    report = reportOf(error, options);
    process.exitCode = error instanceof InputError ? BAD_INPUT : EXIT_CODES[report.status];
    (options.output === "text" ? process.stderr : process.stdout).write(render(report, options.output, options));
    if (process.env.CRDLIFT_DEBUG) console.error(error);
  }
  if (options.terminationLog) writeTerminationMessage(options.terminationLog, report);
}

/** For an error that was caught outside `runCommand`. */
export function reportFailure(options: CommonOptions, error: unknown): Promise<void> {
  return runCommand(options, () => {
    throw error;
  });
}

export async function withCluster<T>(options: ConnectOptions, work: (cluster: Cluster) => Promise<T>): Promise<T> {
  const cluster = await connect(options);
  try {
    return await work(cluster);
  } finally {
    cluster.close();
  }
}

/** The plugin's two phases print to one terminal, and most of what `post` finds, `pre` has said. */
function withNews(report: Report, log: string): Report {
  const said = new Set(readFileSync(log, { encoding: "utf8", flag: "a+" }).split("\n"));
  const findings = report.findings.filter((one) => one.severity === "error" || !said.has(JSON.stringify(one)));
  appendFileSync(log, findings.map((one) => `${JSON.stringify(one)}\n`).join(""));
  return { ...report, findings };
}

function reportOf(error: unknown, { phase }: CommonOptions & { phase?: string }): Report {
  if (error instanceof Halt)
    return { status: "refused", steps: [], findings: error.findings, summary: "Refused. Nothing was written." };
  // By then, `pre` and the deployer have done their part.
  const untouched = phase === "post" ? "The post phase did not start." : "Nothing was changed.";
  return {
    status: isApiError(error, 403) ? "refused" : "failed",
    steps: [],
    findings: [findingFor(error)],
    summary: error instanceof InputError ? untouched : "Stopped. It is safe to run this again.",
  };
}

/** Kubernetes keeps 4 KiB of it, and Argo CD shows it in the Application's status. */
function writeTerminationMessage(file: string, { findings, summary }: Report): void {
  const errors = renderFindings(findings.filter(({ severity }) => severity === "error"));
  try {
    writeFileSync(file, Buffer.from(`${summary}\n${errors}`.trim()).subarray(0, TERMINATION_MESSAGE_BYTES));
  } catch {
    // The log has the same text, and the run's result must not depend on this file.
  }
}
