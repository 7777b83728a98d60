import type { Command } from "commander";
import { diagnose } from "../doctor/diagnose.js";
import { diagnoseNode } from "../doctor/node/diagnose-node.js";
import { counted, hasError, type Finding } from "../model/finding.js";
import type { Report } from "../model/report.js";
import { defineCommand, runCommand, withCluster, type CommonOptions } from "./command.js";

interface DoctorOptions extends CommonOptions {
  release?: string;
  namespace?: string;
  nodeRoot?: string;
}

export function addDoctor(program: Command): void {
  defineCommand(
    program,
    "doctor",
    "say why an operator's install is stuck, and how to get it moving; never writes",
    "crdlift doctor --release gpu-operator --namespace gpu-operator",
  )
    .option("--release <name>", "look only at this Helm release or Argo CD Application")
    .option("-n, --namespace <name>", "look only at this namespace (default: all, or with --release the context's)")
    .option("--node-root <dir>", "read a node's files under this folder; alone, it needs no cluster")
    .action((options: DoctorOptions) => runCommand(options, () => doctor(options)));
}

async function doctor(options: DoctorOptions): Promise<Report> {
  const { release, namespace, nodeRoot, kubeconfig, context } = options;
  const findings = nodeRoot === undefined ? [] : diagnoseNode(nodeRoot);
  if (nodeRoot === undefined || (release ?? namespace ?? kubeconfig ?? context)) {
    const found = await withCluster(options, (cluster) =>
      diagnose(cluster, { release, namespace: namespace ?? (release && cluster.connection.namespace) }),
    );
    findings.push(...found);
  }
  return { status: hasError(findings) ? "refused" : "unchanged", steps: [], findings, summary: summarise(findings) };
}

function summarise(findings: Finding[]): string {
  const count = (level: Finding["severity"]): number => findings.filter(({ severity }) => severity === level).length;
  const problems = count("error") > 0 ? `Found ${counted(count("error"), "problem")}` : "Found no problem";
  const warnings = count("warning") > 0 ? `, and ${counted(count("warning"), "warning")}` : "";
  const isPartial = findings.some(({ code }) => code === "check-skipped");
  return `${problems}${warnings}${isPartial ? ", in what could be checked" : ""}.`;
}
