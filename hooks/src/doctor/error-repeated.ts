import type { Finding } from "../model/finding.js";
import { errorIn } from "../workloads/log-error.js";
import { describePod, isReady } from "../workloads/pods.js";
import { complaintsIn } from "./crd-missing.js";
import type { Evidence } from "./evidence.js";
import { FORBIDDEN } from "./permission-missing.js";
import { readOperatorLogs } from "./read/logs.js";
import { withoutTenantStrings } from "./read/tenants.js";

/** By its level, as klog, zap, logrus, slog and Java's loggers write it: a running program mentions many errors in passing. */
const ERROR_LINE =
  /^E\d{4} |(?:level|severity)"?[=:] ?"?(?:error|ERROR)|^(?:[^\s"]+\s+){0,3}\W?(?:ERROR\b|error\t)|\bhttp: TLS handshake error.*(?:bad|unknown) certificate/;
/** Every controller meets these, and tries again. */
const ROUTINE = /the object has been modified|context canceled/;
const TIMES = 3;
/** An error that has stopped is soon further back than this. */
const LAST_LINES = 100;
/** A controller retries at least every 17 minutes. */
const RECENT_MS = 20 * 60_000;

/** A ready operator that fails at its work says so only in its log. */
export async function errorRepeated(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { title, pod, log } of await readOperatorLogs(evidence)) {
    const repeated = isReady(pod) ? repeatedIn(log, evidence.cluster.now()) : undefined;
    if (!repeated) continue;
    const line = await withoutTenantStrings(evidence, errorIn(repeated.line) ?? "");
    const message = `is ready, but has logged this ${repeated.times} times: ${line}`;
    findings.push({ code: "error-repeated", severity: "warning", object: title, message, remedy: describePod(pod) });
  }
  return findings;
}

/** The most frequent, of those that no other check can confirm or clear. */
export function repeatedIn(log: string, now: number): { line: string; times: number } | undefined {
  const lines = log.split("\n").filter((line) => /^\S/.test(line));
  const alike = new Map<string, { line: string; times: number; at: number }>();
  for (const [at, line] of lines.entries()) {
    const head = line.slice(0, 2_000);
    if (!ERROR_LINE.test(head) || ROUTINE.test(head)) continue;
    if (FORBIDDEN.test(head.replace(/\\*"/g, "")) || complaintsIn(head).length > 0) continue;
    // Times, counts and IDs all have a digit.
    const key = head.replace(/[\w-]+/g, (word) => (/\d/.test(word) ? "" : word));
    alike.set(key, { line, at, times: (alike.get(key)?.times ?? 0) + 1 });
  }
  return [...alike.values()]
    .filter(
      ({ line, times, at }) =>
        times >= TIMES && at >= lines.length - LAST_LINES && !(now - timeIn(line, now) > RECENT_MS),
    )
    .sort((a, b) => b.times - a.times)[0];
}

/** NaN where the line doesn't say. klog gives no year, and containers run in UTC as a rule. */
function timeIn(line: string, now: number): number {
  const [, month, day, time] = /^E(\d\d)(\d\d) ([\d:]{8})/.exec(line) ?? [];
  if (time) return Date.parse(`${new Date(now).getUTCFullYear()}-${month}-${day}T${time}Z`);
  return Date.parse(/\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)/.exec(line.slice(0, 200))?.[0] ?? "");
}
