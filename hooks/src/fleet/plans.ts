import { counted, hasError, type Finding } from "../model/finding.js";
import { gated, type Gate } from "../model/fail-on.js";
import type { ClusterPlan, Outcome, Report, Status } from "../model/report.js";

/** The worst first. */
const OUTCOMES: Record<Outcome, string> = {
  refused: "refused",
  failed: "not planned",
  warned: "with warnings",
  "not-installed": "not installed",
  planned: "ready",
  unchanged: "up to date",
};

/** A plan for a cluster that lacks the release is one for a first install, which also brings the namespace. */
export function asAbsent(plan: ClusterPlan, reason: string, gate: Gate): ClusterPlan {
  if (plan.status === "failed") return plan;
  const absent: Finding = {
    code: "release-absent",
    severity: "info",
    message: `the release is not installed: ${reason}`,
  };
  const rest = plan.findings.filter(({ code, object }) => code !== "namespace-missing" || object !== undefined);
  const findings = [...gated([absent], gate), ...rest];
  return { ...plan, status: hasError(findings) ? "refused" : "not-installed", findings };
}

function outcomeOf({ status, findings }: ClusterPlan): Outcome {
  if (status !== "planned" && status !== "unchanged") return status;
  return findings.some(({ severity }) => severity === "warning") ? "warned" : status;
}

export function fleetReport(clusters: ClusterPlan[]): Report {
  const has = (status: ClusterPlan["status"]): boolean => clusters.some((cluster) => cluster.status === status);
  const status = (["refused", "failed", "planned"] satisfies Status[]).find(has) ?? "unchanged";
  const tally = Object.entries(OUTCOMES).flatMap(([outcome, words]) => {
    const count = clusters.filter((cluster) => outcomeOf(cluster) === outcome).length;
    return count > 0 ? `${count} ${words}` : [];
  });
  const verdict = { refused: "Refused", failed: "Incomplete", planned: "Passed", unchanged: "Nothing to do" }[status];
  return {
    status,
    steps: [],
    findings: withContexts(clusters),
    summary: `${verdict}. ${counted(clusters.length, "cluster")}: ${tally.join(", ")}.`,
    groups: groupsOf(clusters),
    extra: { clusters },
  };
}

/** What is true of many clusters is said once. Its remedy is that of the first. */
export function withContexts(clusters: readonly Pick<ClusterPlan, "context" | "findings">[]): Finding[] {
  const distinct = new Map<string, Finding & { contexts: string[] }>();
  for (const { context, findings } of clusters) {
    for (const finding of findings) {
      const key = JSON.stringify({ ...finding, remedy: undefined });
      if (!distinct.has(key)) distinct.set(key, { ...finding, contexts: [] });
      distinct.get(key)?.contexts.push(context);
    }
  }
  return [...distinct.values()];
}

/** Clusters fare alike if the same things are wrong with the same fields, in whichever objects. Rare groups come first. */
function groupsOf(clusters: ClusterPlan[]): Report["groups"] {
  const alike = new Map<string, [ClusterPlan, ...ClusterPlan[]]>();
  for (const cluster of clusters) {
    const faults = cluster.findings
      .filter(({ severity }) => severity !== "info")
      .map(({ code, crd, path }) => `${code} ${crd} ${path?.replace(/\[\d+\]/g, "")}`);
    const changes = cluster.steps.map(({ action, crd }) => `${action} ${crd}`);
    const key = JSON.stringify([outcomeOf(cluster), [...new Set(faults)].sort(), [...new Set(changes)].sort()]);
    alike.get(key)?.push(cluster);
    if (!alike.has(key)) alike.set(key, [cluster]);
  }
  const rank = (outcome: Outcome): number => Object.keys(OUTCOMES).indexOf(outcome);
  const isBlocking = (outcome: Outcome): number => Number(outcome === "refused" || outcome === "failed");
  return [...alike.values()]
    .map((members) => {
      const outcome = outcomeOf(members[0]);
      const findings = withContexts(members).map(({ contexts, ...finding }) =>
        contexts?.length === members.length ? finding : { ...finding, contexts },
      );
      const contexts = members.map(({ context }) => context);
      return { outcome, title: OUTCOMES[outcome], contexts, steps: members[0].steps, findings };
    })
    .sort(
      (a, b) =>
        isBlocking(b.outcome) - isBlocking(a.outcome) ||
        a.contexts.length - b.contexts.length ||
        rank(a.outcome) - rank(b.outcome),
    );
}
