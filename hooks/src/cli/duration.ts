import { parseGoDuration } from "../schema/validate/time.js";

/** No sign, and no unit below a millisecond. */
const PLAIN = /^(?:0|(?:\d+(?:\.\d+)?(?:ms|s|m|h))+)$/;
/** Node's timers overflow a little past 24 days. */
const LONGEST_MS = 24 * 24 * 3_600_000;

/** Go's durations, as Helm and kubectl take them: `90s`, `1m30s`, `1.5h`, `0`. Undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  const nanos = text.length <= 64 && PLAIN.test(text) ? parseGoDuration(text) : undefined;
  if (nanos === undefined) return undefined;
  const ms = Number(nanos) / 1e6;
  return ms <= LONGEST_MS ? Math.round(ms) : undefined;
}

/** As in Helm and kubectl, 0 is no time-out: the longest that a timer can wait. */
export function effectiveTimeout(ms: number): number {
  return ms || 2 ** 31 - 1;
}
