import { Optional } from "@marcbachmann/cel-js";
import { UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { quoteValue } from "../../../model/hidden.js";
import { Unsupported } from "../regex.js";
import { parseGoDuration, parseTimestamp } from "../time.js";
import { spend } from "./budget.js";
import { DOCUMENTS } from "./documents.js";
import { includes, int64, LISTS } from "./lists.js";
import { NAMED_FORMATS } from "./named-formats.js";
import { NETWORK } from "./network.js";
import { QUANTITIES } from "./quantity.js";
import { STRINGS } from "./strings.js";
import { asInt, asList, equals, parsed, RuleError, toDuration, unordered, type Library } from "./values.js";

function toInt(value: unknown): bigint {
  if (typeof value === "bigint") return value;
  if (value instanceof UnsignedInt) return int64(value.value);
  if (value instanceof Date) return BigInt(Math.floor(value.getTime() / 1000));
  if (typeof value === "number") return int64(Number.isFinite(value) ? BigInt(Math.trunc(value)) : 2n ** 64n);
  return int64(parsed(value, "an int", (text) => (/^[-+]?\d{1,100}$/.test(text) ? BigInt(text) : undefined)));
}

function isZero(value: unknown): boolean {
  if (value instanceof Map) return value.size === 0;
  return Array.isArray(value) || value instanceof Uint8Array ? value.length === 0 : !value?.valueOf();
}

function fields(value: unknown): Map<unknown, unknown> {
  if (value instanceof Map) return value;
  throw value === null ? new RuleError("a field of null is selected") : new Unsupported("a field of a non-object");
}

function toMap(entries: [unknown, unknown][]): Map<unknown, unknown> {
  const map = new Map(entries);
  if (map.size < entries.length) throw new RuleError(`a key repeats in ${quoteValue(entries.map(([key]) => key))}`);
  return map;
}

function present(optional: unknown): unknown[] {
  if (!(optional instanceof Optional)) throw new Unsupported("an entry marked with ? is not an optional");
  return optional.hasValue() ? [optional.value()] : [];
}

/** Shallow: the second map's entries replace the first's. */
function merge(first: unknown, second: unknown): Map<unknown, unknown> {
  spend(fields(first).size + fields(second).size);
  return new Map([...fields(first), ...fields(second)]);
}

/** What `translate` writes for operators and macros. No rule can name these. */
const OPERATORS: Library = {
  "@equals": equals,
  "@in": (sought, within) => (within instanceof Map ? within.has(sought) : includes(within, sought)),
  "@has": (object, field) =>
    object instanceof Optional ? object.hasValue() && fields(object.value()).has(field) : fields(object).has(field),
  "@map": (entries) => toMap(asList(entries) as [unknown, unknown][]),
  "@entry": (key, optional) => Optional.of(present(optional).map((value) => [key, value])[0]),
  "@merge": (maps) => toMap(asList(maps).flatMap((map) => [...fields(map)])),
  "@entries": (range) => (range instanceof Map ? [...range] : asList(range).map((item, i) => [BigInt(i), item])),
  "@range"(range, stepsPerTurn) {
    spend((range instanceof Map ? range.size : asList(range).length) * asInt(stepsPerTurn));
    return range;
  },
  "@addend"(value) {
    if (typeof value === "string" || value instanceof Uint8Array) spend(value.length >> 5);
    if (Array.isArray(value) && unordered.has(asList(value))) throw new Unsupported("+ on a list of type set or map");
    return value;
  },
};

/** Kubernetes' function libraries, and those standard functions that the CEL library gets otherwise than Go. */
export const FUNCTIONS: Library = {
  ...OPERATORS,
  ...STRINGS,
  ...LISTS,
  ...NETWORK,
  ...QUANTITIES,
  ...NAMED_FORMATS,
  ...DOCUMENTS,
  merge,
  unwrapOpt: (list) => asList(list).flatMap(present),
  "optional.unwrap": (list) => asList(list).flatMap(present),
  int: toInt,
  duration: (value) => (typeof value === "string" ? toDuration(parsed(value, "a duration", parseGoDuration)) : value),
  timestamp(value) {
    if (value instanceof Date) return value;
    return typeof value === "bigint" ? new Date(Number(value) * 1000) : parsed(value, "a timestamp", parseTimestamp);
  },
  "optional.ofNonZeroValue": (value) => (isZero(value) ? Optional.none() : Optional.of(value)),
};
