import { counted, type Finding, type Severity } from "../model/finding.js";
import type { Examination } from "./diagnose.js";
import type { Scope } from "./evidence.js";

/** Warnings about what may go wrong later. Any other says that something is not well now. */
const LATENT = ["stored-versions-stale", "hook-failed"];
const CLUSTER_WIDE = ["node", "CRD", "APIService"];

/** "Found no problem" is said only when everything that was looked at is ready. */
export function verdict(findings: readonly Finding[]): string {
  const of = (level: Severity): Finding[] => findings.filter(({ severity }) => severity === level);
  const [errors, warnings] = [of("error"), of("warning")];
  const also = warnings.length > 0 ? `, and ${counted(warnings.length, "warning")}` : "";
  const isWell = warnings.every(({ code }) => LATENT.includes(code));
  const none = isWell ? "no problem" : "no error";
  const found = errors.length > 0 ? counted(errors.length, "problem") : none;
  const isPartial = findings.some(({ code }) => code === "check-skipped");
  return `Found ${found}${also}${isPartial ? ", in what could be checked" : ""}.`;
}

export function lookedAt({ seen, tried }: Examination, scope: Scope): string {
  const what = [...seen].map(([kind, count]) => counted(count, kind)).join(", ") || "nothing";
  return `Looked at ${describeScope(scope)}: ${what}.${tried.size > 0 ? ` Tried: ${[...tried].sort().join(", ")}.` : ""}`;
}

function describeScope({ namespace, release }: Scope): string {
  if (release) return `release ${namespace}/${release}`;
  return namespace ? `namespace ${namespace}` : "all namespaces";
}

/** A misspelt name must not pass for a healthy install. */
export function nothingFound({ seen, findings }: Examination, { namespace }: Scope): Finding[] {
  const isEmpty = [...seen.keys()].every((kind) => CLUSTER_WIDE.includes(kind) || kind === "custom resource");
  if (!namespace || !isEmpty || findings.some(({ severity }) => severity === "error")) return [];
  const message = `found no workload, pod or Helm release to look at in ${namespace}`;
  return [{ code: "nothing-found", severity: "warning", message, remedy: "Check --namespace and --release." }];
}
