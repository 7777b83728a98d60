import type { Finding } from "./finding.js";

/** An error that the user accepts, for one CRD or for all. */
export interface Allowance {
  code: string;
  crd?: string;
}

/** From `CODE` or `CODE=CRD`. */
export function toAllowance(text: string): Allowance {
  const [code = "", ...crd] = text.split("=");
  return { code, crd: crd.length > 0 ? crd.join("=") : undefined };
}

export function isNamedBy(allow: readonly Allowance[], finding: Finding): boolean {
  return allow.some(({ code, crd = finding.crd }) => code === finding.code && crd === finding.crd);
}

/** For a remedy, whose reader may have a command line or only a chart's values. */
export function howToAllow(code: string): string {
  return `\`--allow ${code}\` (chart value crdlift.allow)`;
}
