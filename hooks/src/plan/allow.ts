import { isNamedBy, type Allowance } from "../model/allowance.js";
import { ALLOWABLE_CODES } from "../model/codes.js";
import type { Finding } from "../model/finding.js";

export function withAllowances(findings: readonly Finding[], allow: readonly Allowance[]): Finding[] {
  const effective = allow.filter(({ code }) => ALLOWABLE_CODES.includes(code));
  const isAllowed = (finding: Finding): boolean => finding.severity === "error" && isNamedBy(effective, finding);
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
