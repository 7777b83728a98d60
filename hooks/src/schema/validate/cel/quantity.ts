import semverCompare from "semver/functions/compare.js";
import parseSemver from "semver/functions/parse.js";
import type { SemVer } from "semver";
import { Unsupported } from "../regex.js";
import { asOpaque, asString, Opaque, parsed, RuleError, type Library } from "./values.js";

const BILLION = 1_000_000_000n;
const QUANTITY = /^([-+]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|[eE]([-+]?\d+)|([numkMGTPE]))?$/;

/** In billionths, to which Kubernetes rounds a quantity up. */
function parseQuantity(text: string): bigint | undefined {
  const [found, sign, whole = "", fraction = "", binary, exponent, decimal] = QUANTITY.exec(text) ?? [];
  if (!found) return undefined;
  const power = 9 - fraction.length + (decimal ? 3 * ("num kMGTPE".indexOf(decimal) - 3) : Number(exponent ?? 0));
  if (text.length > 100 || Math.abs(power) > 100) throw new Unsupported("the quantity is too large");
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? "KMGTPE".indexOf(binary) + 1 : 0);
  const scale = 10n ** BigInt(Math.abs(power));
  const size = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  return sign === "-" ? -size : size;
}

const wrap = (nanos: bigint): Opaque => new Opaque("quantity", String(nanos), nanos);
const amount = (value: unknown): bigint => (typeof value === "bigint" ? value * BILLION : asOpaque(value, "quantity"));
const signOf = (value: bigint): bigint => (value < 0n ? -1n : BigInt(value > 0n));

function isInteger(quantity: unknown): boolean {
  const whole = amount(quantity) / BILLION;
  return amount(quantity) % BILLION === 0n && BigInt.asIntN(64, whole) === whole;
}

/** Normalising drops a leading `v` and leading zeros, and fills in a missing minor or patch. */
function parseVersion(text: string, normalise: unknown): SemVer | undefined {
  const [, major, minor = "0", patch = "0", rest = ""] = /^v?(\d+)(?:\.(\d+)(?:\.(\d+)(.*))?)?$/.exec(text) ?? [];
  const version = normalise && major ? `${Number(major)}.${Number(minor)}.${Number(patch)}${rest}` : text;
  return (/^\d\S*$/.test(version) && parseSemver(version)) || undefined;
}

const versionOf = (value: unknown): SemVer => asOpaque(value, "semver");

function compareTo(a: unknown, b: unknown): bigint {
  if (a instanceof Opaque && a.kind === "semver") return BigInt(semverCompare(versionOf(a), versionOf(b)));
  return signOf(amount(a) - amount(b));
}

/** Quantities and semantic versions, which share their comparisons. */
export const QUANTITIES: Library = {
  isQuantity: (text) => parseQuantity(asString(text)) !== undefined,
  quantity: (text) => wrap(parsed(text, "a quantity", parseQuantity)),
  isInteger,
  asInteger(quantity) {
    if (!isInteger(quantity)) throw new RuleError("the quantity is not an integer");
    return amount(quantity) / BILLION;
  },
  asApproximateFloat: (quantity) => Number(amount(quantity)) / 1e9,
  sign: (quantity) => signOf(amount(quantity)),
  add: (a, b) => wrap(amount(a) + amount(b)),
  sub: (a, b) => wrap(amount(a) - amount(b)),

  isSemver: (text, normalise) => parseVersion(asString(text), normalise) !== undefined,
  semver(text, normalise) {
    const version = parsed(text, "a semantic version", (given) => parseVersion(given, normalise));
    return new Opaque("semver", version.version, version);
  },
  major: (version) => BigInt(versionOf(version).major),
  minor: (version) => BigInt(versionOf(version).minor),
  patch: (version) => BigInt(versionOf(version).patch),

  compareTo,
  isGreaterThan: (a, b) => compareTo(a, b) > 0n,
  isLessThan: (a, b) => compareTo(a, b) < 0n,
};
