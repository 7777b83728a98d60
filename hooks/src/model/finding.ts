export type Severity = "error" | "warning" | "info";

export interface Finding {
  /** Stable, and explained in the docs. */
  code: string;
  severity: Severity;
  crd?: string;
  /** `namespace/name`, or `name`; with the kind in front where no CRD says it. */
  object?: string;
  path?: string;
  message: string;
  remedy?: string;
  /** From a command on several clusters: those that it is true of. */
  contexts?: string[];
}

export function hasError(findings: readonly Finding[]): boolean {
  return findings.some(({ severity }) => severity === "error");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function truncated(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit)}…` : text;
}

/** One word of a suggested command, safe to paste into a POSIX shell. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
