import type { Finding } from "./finding.js";

/** The errors about a chart, or the way it is deployed, that `--allow` can turn into warnings. */
export const ALLOWABLE_CHART_CODES: readonly string[] = ["crd-unprotected", "crd-not-moved"];

/** Each of `allow` is `CODE` or `CODE=CRD`. */
export function isNamedBy(allow: readonly string[], { code, crd }: Finding): boolean {
  return allow.includes(code) || allow.includes(`${code}=${crd}`);
}

export function withAllowed(findings: readonly Finding[], allow: readonly string[]): Finding[] {
  return findings.map((finding) => {
    const isAllowed = ALLOWABLE_CHART_CODES.includes(finding.code) && isNamedBy(allow, finding);
    return isAllowed ? { ...finding, severity: "warning" } : finding;
  });
}
