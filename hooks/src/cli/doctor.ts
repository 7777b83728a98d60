import type { Command } from "commander";
import { examine } from "../doctor/diagnose.js";
import { lookedAt, nothingFound, verdict } from "../doctor/verdict.js";
import { hasError, type Finding } from "../model/finding.js";
import type { Report } from "../model/report.js";
import { defineCommand, runCommand, withCluster, type CommonOptions } from "./command.js";

export interface DoctorOptions extends CommonOptions {
  release?: string;
  namespace?: string;
}

/** What one look found, and a sentence on what it covered. */
export interface Look {
  findings: Finding[];
  covered: string;
}

export function addDoctor(program: Command): void {
  defineCommand(
    program,
    "doctor",
    "say why an operator's install is stuck, and how to get it moving; changes nothing",
    "crdlift doctor --release gpu-operator --namespace gpu-operator",
  )
    .option("--release <name>", "look only at this Helm release or Argo CD Application")
    .option("-n, --namespace <name>", "look only at this namespace (default: all, or with --release the context's)")
    .action((options: DoctorOptions) => runCommand(options, async () => doctorReport([await lookAtCluster(options)])));
}

export function lookAtCluster(options: DoctorOptions): Promise<Look> {
  return withCluster(options, async (cluster) => {
    const { release, namespace = release && cluster.connection.namespace } = options;
    const scope = { release, namespace };
    const examination = await examine(cluster, scope);
    const findings = [...examination.findings, ...nothingFound(examination, scope)];
    return { findings, covered: lookedAt(examination, scope) };
  });
}

export function doctorReport(looks: Look[]): Report {
  const findings = looks.flatMap((look) => look.findings);
  const summary = [verdict(findings), ...looks.map(({ covered }) => covered)].join(" ");
  return { status: hasError(findings) ? "refused" : "unchanged", steps: [], findings, summary };
}
