import type { Schema } from "../../model/crd.js";
import { counted, truncated } from "../../model/finding.js";
import { quoteValue } from "../../model/hidden.js";
import { canonical, equal, isNumeric, isObject, own, quote, type Json } from "../../model/json.js";
import type { Violation } from "../../model/violation.js";
import { enforcedSince, formatNamed } from "./formats.js";
import { regexFor, Unsupported } from "./regex.js";

/** Judges one value by one node's own keywords, not by those of its fields or items. Paths start at the value. */
export type KeywordCheck = (value: Json, report: (violation: Violation, verdict?: "unchecked") => void) => void;

const SIZES = {
  string: { unit: "character", least: "minLength", most: "maxLength" },
  array: { unit: "item", least: "minItems", most: "maxItems" },
  object: { unit: "field", least: "minProperties", most: "maxProperties" },
} as const;
const TYPES = ["string", "integer", "number", "boolean", "object", "array"];
const BOUNDS = ["minimum", "maximum", "multipleOf"] as const;

export function violation(keyword: string, argument: unknown, message: string, ...path: Violation["path"]): Violation {
  return { path, keyword, rule: `${keyword}: ${canonical(argument)}`, message };
}

/** No JSON Schema library will do: numbers are Go's, patterns RE2's and formats Kubernetes' own. */
export function compileKeywords(schema: Schema): KeywordCheck {
  const { pattern, format, enum: allowed = [] } = schema;
  const types = schema["x-kubernetes-int-or-string"] ? ["integer", "string"] : TYPES.filter((t) => t === schema.type);
  const isOfFormat = formatNamed(format);
  const since = enforcedSince(format);
  return (value, report) => {
    if (types.length > 0 && !(value === null ? schema.nullable : types.some((type) => isOfType(value, type)))) {
      report(violation("type", types.join(" or "), `${quoteValue(value)} is not of type ${types.join(" or ")}`));
    }
    for (const found of sizeViolations(value, schema)) report(found);
    const absent = isObject(value) ? schema.required?.filter((name) => own(value, name) === undefined) : undefined;
    for (const name of absent ?? []) report(violation("required", true, "is required", name));
    if (allowed.length > 0 && (value === null || !allowed.some((option) => equal(option, value)))) {
      report(violation("enum", allowed, `${quoteValue(value)} is not one of ${quote(allowed, 200)}`));
    }
    if (isNumeric(value)) for (const found of numberViolations(value, schema)) report(found);
    if (typeof value !== "string") return;
    if (pattern) checkText("pattern", pattern, () => regexFor(pattern, value).test(value), value, report);
    if (!format || !isOfFormat) return;
    const withVersion: typeof report = (found, verdict) => report(since ? { ...found, since } : found, verdict);
    checkText("format", format, () => isOfFormat(value), value, withVersion);
  };
}

/** Kubernetes 1.36 holds a number to its format, and the schema's own bounds too: with a bound outside it, no value passes. */
export function outOfRange(value: Json, schema: Schema): Violation | undefined {
  if (!isNumeric(value)) return undefined;
  const { type, format } = schema;
  const isOutside = (number: number | bigint = 0): boolean =>
    (type === "integer" && format === "int32" && (number < -(2 ** 31) || number >= 2 ** 31)) ||
    (type === "number" && format === "float" && !Number.isFinite(Math.fround(Number(number))));
  const bound = BOUNDS.find((keyword) => isOutside(schema[keyword]));
  if (!isOutside(value) && !bound) return undefined;
  const message = `${isOutside(value) ? quote(value) : `its ${bound}`} is outside ${format}`;
  return { ...violation("format", format, message), since: 36 };
}

function isOfType(value: Json, type: string): boolean {
  switch (type) {
    case "integer":
      // Go takes a whole number outside int64 for a float.
      return typeof value === "bigint" ? isInt64(value) : Number.isInteger(value) && Math.abs(Number(value)) < 2 ** 63;
    case "number":
      return isNumeric(value);
    default:
      return jsonType(value) === type;
  }
}

function jsonType(value: Json): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

function sizeViolations(value: Json, schema: Schema): Violation[] {
  const size = own<(typeof SIZES)[keyof typeof SIZES]>(SIZES, jsonType(value));
  if (size === undefined || (schema[size.least] ?? schema[size.most]) === undefined) return [];
  const [least, most] = [Number(schema[size.least] ?? 0), Number(schema[size.most] ?? Infinity)];
  // A string's length is in code points.
  const count = isObject(value) ? Object.keys(value).length : [...(value as string | Json[])].length;
  const has = `has ${counted(count, size.unit)}`;
  return [
    ...(count > most ? [violation(size.most, most, `${has}, more than the maximum, ${most}`)] : []),
    ...(count < least ? [violation(size.least, least, `${has}, fewer than the minimum, ${least}`)] : []),
  ];
}

function numberViolations(value: number | bigint, schema: Schema): Violation[] {
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf } = schema;
  const found: Violation[] = [];
  // The server holds a bound as a float64, whatever digits the CRD gave, and cuts its fraction off for an integer.
  const held = (bound: number | bigint): number => (isInt64(value) ? Math.trunc(Number(bound)) : Number(bound));
  if (minimum !== undefined && (exclusiveMinimum ? value <= held(minimum) : value < held(minimum))) {
    const relation = exclusiveMinimum ? "not above the exclusive" : "below the";
    found.push(violation("minimum", [minimum, !!exclusiveMinimum], `${value} is ${relation} minimum, ${minimum}`));
  }
  if (maximum !== undefined && (exclusiveMaximum ? value >= held(maximum) : value > held(maximum))) {
    const relation = exclusiveMaximum ? "not below the exclusive" : "above the";
    found.push(violation("maximum", [maximum, !!exclusiveMaximum], `${value} is ${relation} maximum, ${maximum}`));
  }
  if (multipleOf !== undefined && !isMultiple(value, held(multipleOf))) {
    found.push(violation("multipleOf", multipleOf, `${value} is not a multiple of ${multipleOf}`));
  }
  return found;
}

function isInt64(value: number | bigint): boolean {
  return typeof value === "bigint" ? BigInt.asIntN(64, value) === value : Number.isSafeInteger(value);
}

function isMultiple(value: number | bigint, factor: number): boolean {
  if (factor <= 0) return false;
  if (Number.isInteger(Number(value)) && Number.isInteger(factor)) return BigInt(value) % BigInt(factor) === 0n;
  const times = Number(value) / factor;
  return Math.abs(times - Math.round(times)) <= 1e-9 * Math.abs(times);
}

function checkText(
  keyword: "pattern" | "format",
  argument: string,
  test: () => boolean,
  value: string,
  report: Parameters<KeywordCheck>[1],
): void {
  const rule = `the ${keyword} ${truncated(argument, 120)}`;
  try {
    if (!test()) report(violation(keyword, argument, `${quoteValue(value)} does not match ${rule}`));
  } catch (error) {
    if (!(error instanceof Unsupported || error instanceof SyntaxError)) throw error;
    report(violation(keyword, argument, `${rule} was not evaluated: ${error.message}`), "unchecked");
  }
}
