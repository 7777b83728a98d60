import { isNamedBy, type Allowance } from "./allowance.js";
import type { Finding } from "./finding.js";

/** `--fail-on`: findings' codes, or `warning` for every warning that `--allow` has not accepted. */
export interface Gate {
  failOn?: readonly string[];
  allow?: readonly Allowance[];
}

export function failsGate(finding: Finding, { failOn = [], allow = [] }: Gate): boolean {
  const isWarned = finding.severity !== "info" && !isNamedBy(allow, finding);
  return failOn.includes(finding.code) || (failOn.includes("warning") && isWarned);
}

/** Those that fail the gate become errors, and say why. */
export function gated(findings: readonly Finding[], gate: Gate): Finding[] {
  return findings.map((finding) => {
    if (finding.severity === "error" || !failsGate(finding, gate)) return finding;
    const remedy = [finding.remedy, "--fail-on (chart value crdlift.failOn) makes this an error."];
    return { ...finding, severity: "error", remedy: remedy.filter(Boolean).join("\n") };
  });
}
