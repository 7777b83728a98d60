const UNITS: Record<string, number> = { ms: 1, s: 1_000, m: 60_000, h: 3_600_000 };
/** Node's timers overflow a little past 24 days. */
const LONGEST_MS = 24 * 24 * 3_600_000;

/** Go's durations, as Helm and kubectl take them: `90s`, `1m30s`, `1.5h`, `0`. Undefined for anything else. */
export function parseDuration(text: string): number | undefined {
  if (text === "0") return 0;
  if (text.length > 64 || !/^(?:\d+(?:\.\d+)?(?:ms|s|m|h))+$/.test(text)) return undefined;
  const parts = [...text.matchAll(/([\d.]+)([a-z]+)/g)];
  const total = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNITS[unit] ?? NaN), 0);
  return total <= LONGEST_MS ? Math.round(total) : undefined;
}
