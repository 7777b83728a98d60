import { isNamedBy, toAllowance } from "./allowance.js";
import type { Finding } from "./finding.js";

/** The errors about a chart, or the way it is deployed, that `--allow` can turn into warnings. */
export const ALLOWABLE_CHART_CODES: readonly string[] = ["crd-unprotected", "crd-not-moved", "own-crd-hook"];

/** Each of `texts` is `CODE` or `CODE=CRD`. */
export function withAllowed(findings: readonly Finding[], texts: readonly string[]): Finding[] {
  const allow = texts.map(toAllowance);
  return findings.map((finding) => {
    const isAllowed = ALLOWABLE_CHART_CODES.includes(finding.code) && isNamedBy(allow, finding);
    return isAllowed ? { ...finding, severity: "warning" } : finding;
  });
}
