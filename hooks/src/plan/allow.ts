import { isNamedBy } from "../model/chart-codes.js";
import { ALLOWABLE_CODES } from "../model/codes.js";
import type { Finding } from "../model/finding.js";
import type { Allowance } from "../model/settings.js";

export function withAllowances(findings: readonly Finding[], allow: readonly Allowance[]): Finding[] {
  const effective = allow.filter(({ code }) => ALLOWABLE_CODES.includes(code));
  const flags = effective.map(({ code, crd }) => (crd === undefined ? code : `${code}=${crd}`));
  const isAllowed = (finding: Finding): boolean => finding.severity === "error" && isNamedBy(flags, finding);
  const ignored = allow.filter((allowance) => !effective.includes(allowance));
  return [
    ...findings.map((finding): Finding => {
      return isAllowed(finding) ? { ...finding, severity: "warning", remedy: "Allowed by --allow." } : finding;
    }),
    ...ignored.map(({ code }): Finding => {
      const message = `--allow ${code} has no effect: only ${ALLOWABLE_CODES.join(", ")} can be allowed`;
      return { code: "allow-ignored", severity: "info", message };
    }),
  ];
}
