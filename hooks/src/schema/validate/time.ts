const NANOS: Record<string, bigint> = {
  ns: 1n,
  us: 1_000n,
  µs: 1_000n,
  μs: 1_000n,
  ms: 1_000_000n,
  s: 1_000_000_000n,
  m: 60_000_000_000n,
  h: 3_600_000_000_000n,
  d: 86_400_000_000_000n,
  w: 604_800_000_000_000n,
};

/** Go's time.ParseDuration, in nanoseconds. */
export function parseGoDuration(text: string): bigint | undefined {
  const unsigned = text.replace(/^[-+]/, "");
  if (unsigned === "0") return 0n;
  const term = /(?=\.?\d)0*(\d{0,19})(?:\.(\d*))?(ns|us|µs|μs|ms|s|m|h)/y;
  let total = 0n;
  do {
    const [, whole, fraction = "", unit = ""] = term.exec(unsigned) ?? [];
    if (whole === undefined) return undefined;
    const digits = fraction.slice(0, 18);
    total += (BigInt(whole + digits) * (NANOS[unit] ?? 0n)) / 10n ** BigInt(digits.length);
  } while (term.lastIndex < unsigned.length);
  const value = text.startsWith("-") ? -total : total;
  return BigInt.asIntN(64, value) === value ? value : undefined;
}

/** Each unit's spellings. The last of them may be followed by anything, as in "seconds". */
const SPELLINGS = ["ns nano", "us µs micro", "ms milli", "s sec", "m min", "h hr hour", "d day", "w wk week"].map(
  (names) => names.split(" "),
);

/** The `duration` format: Go's, or any text with something like "3 days" in it. */
export function parseDurationFormat(text: string): bigint | undefined {
  const exact = parseGoDuration(text);
  if (exact !== undefined) return exact;
  let total: bigint | undefined;
  for (const [, count = "", word = ""] of text.matchAll(/(?<!\d)(\d+)[ \t\n\f\r]*([A-Za-zµ]+)/g)) {
    if (Number(count) >= 2 ** 63) return undefined;
    const lower = word.toLowerCase();
    const [unit] = SPELLINGS.find((names) => names.includes(lower) || lower.startsWith(names.at(-1) ?? "")) ?? [];
    if (unit !== undefined) total = (total ?? 0n) + BigInt(count) * (NANOS[unit] ?? 0n);
  }
  return total;
}

export function parseDate(text: string): Date | undefined {
  const date = /^\d{4}-\d\d-\d\d$/.test(text) ? new Date(text) : undefined;
  // JavaScript takes 30 February for 2 March.
  return date?.getUTCDate() === Number(text.slice(8)) ? date : undefined;
}

/** The `date-time` format, which is looser than RFC 3339 about the fraction, the offset and what follows. */
export function isDateTime(text: string): boolean {
  const [date = "", time = ""] = text.toLowerCase().split("t", 2);
  const clock = /^(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:[^\n]\d+)?(?:z|[+-]\d\d:\d\d)$/;
  return parseDate(date) !== undefined && clock.test(time);
}

export function parseTimestamp(text: string): Date | undefined {
  const isRfc3339 = /^.{10}T(?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)$/.test(text);
  const date = isRfc3339 && parseDate(text.slice(0, 10)) ? new Date(text) : undefined;
  return Number.isNaN(date?.getTime()) ? undefined : date;
}
