import { withContexts } from "../fleet/plans.js";
import { counted, shellWord, type Finding } from "../model/finding.js";
import { failsGate, gated, type Gate } from "../model/fail-on.js";
import type { Report, Status } from "../model/report.js";
import { someOf } from "../report/fold.js";
import { adviceFor } from "./advice.js";
import { clusterTable, fleetTables } from "./tables.js";
import type { ClusterStatus } from "./types.js";

export interface Presentation extends Gate {
  verbose?: boolean;
  kubeconfig?: string;
  /** In milliseconds: how long an upgrade may take before it counts as unfinished. */
  grace?: number;
}

export function statusReport(clusters: ClusterStatus[], presentation: Presentation): Report {
  const { verbose = false } = presentation;
  const isFleet = clusters.length > 1;
  const advised = clusters.map((cluster) => ({ context: cluster.context, findings: advise(cluster, presentation) }));
  const findings = isFleet ? withContexts(advised) : advised.flatMap((cluster) => cluster.findings);
  const outcome = outcomeOf(clusters);
  const isGated = outcome === "unchanged" && findings.some((finding) => failsGate(finding, presentation));
  const each = clusters.filter(({ crds }) => crds.length > 0 && (verbose || !isFleet));
  const tables = each.map((cluster) => clusterTable(cluster, isFleet ? `${cluster.context}:` : undefined));
  return {
    status: isGated ? "refused" : outcome,
    steps: [],
    findings: gated(findings, presentation),
    summary: summarise(clusters),
    tables: isFleet ? [...tables, ...fleetTables(clusters, verbose)] : tables,
    extra: { clusters },
  };
}

/** Also sets each CRD's next step. A command always names its cluster, so that it can't be pasted at another. */
function advise({ context, crds, error }: ClusterStatus, { kubeconfig, grace }: Presentation): Finding[] {
  if (error) return [{ ...error, severity: "error" }];
  const aim = [
    ...(kubeconfig ? ["--kubeconfig", kubeconfig] : []),
    ...(context === "in-cluster" ? [] : ["--context", context]),
  ];
  const flags = aim.map((word) => ` ${shellWord(word)}`).join("");
  const findings = crds.flatMap((crd) => {
    const advice = adviceFor(crd, flags, grace ? Date.now() - grace : undefined);
    crd.next = advice.find(({ remedy }) => remedy)?.remedy;
    return advice;
  });
  const reasons = new Set(crds.flatMap(({ uncounted }) => uncounted ?? []));
  for (const reason of reasons) {
    const names = crds.filter(({ uncounted }) => uncounted === reason).map(({ name }) => name);
    findings.push({
      code: "check-skipped",
      severity: "info",
      message: `the objects of ${someOf(names)} were not counted: ${reason}`,
    });
  }
  return findings;
}

function outcomeOf(clusters: ClusterStatus[]): Status {
  const codes = clusters.flatMap(({ error }) => error?.code ?? []);
  if (codes.length === 0) return "unchanged";
  return codes.every((code) => code === "forbidden") ? "refused" : "failed";
}

function summarise(clusters: ClusterStatus[]): string {
  const read = clusters.filter(({ error }) => !error);
  if (read.length === 0) return "No cluster could be read.";
  const crds = read.flatMap((cluster) => cluster.crds);
  const waiting = crds.filter(({ next }) => next).length;
  const steps = crds.length === 0 ? "" : `, ${waiting || "none"} with a next step`;
  const where =
    read.length < clusters.length ? `${read.length} of ${clusters.length} clusters` : counted(read.length, "cluster");
  return `${counted(crds.length, "CRD")} on ${clusters.length > 1 ? where : read[0]?.context}${steps}.`;
}
