import { Optional } from "@marcbachmann/cel-js";
import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import type { Schema } from "../../../model/crd.js";
import { quoteValue } from "../../../model/hidden.js";
import { isNumeric, isObject, own, type Json, type JsonObject } from "../../../model/json.js";
import { childOf, mapValues } from "../../walk.js";
import { Unsupported } from "../regex.js";
import { parseDate, parseDurationFormat, parseTimestamp } from "../time.js";
import { spend } from "./budget.js";

/** An error that the API server would meet too. It fails the rule. */
export class RuleError extends Error {}

/** A value of one of Kubernetes' own CEL types. Two are equal when their kind and text are. */
export class Opaque<T = unknown> {
  constructor(
    readonly kind: string,
    readonly text: string,
    readonly value: T,
  ) {}
}

/** Functions by the name that rules call them by. A method's receiver is its first argument. */
export type Library = Record<string, (...args: unknown[]) => unknown>;

/** Lists of type `set` or `map`, whose order means nothing to `==`. */
export const unordered = new WeakSet<unknown[]>();

const RESERVED = new Set(
  "true false null in as break const continue else for function if import let loop package namespace return var void while".split(
    " ",
  ),
);
const ESCAPES: Record<string, string> = { __: "__underscores__", ".": "__dot__", "-": "__dash__", "/": "__slash__" };

/** A field's name as a CRD's rule has to spell it; undefined if none can. */
export function celName(field: string): string | undefined {
  if (!/^[A-Za-z_./-][\w./-]*$/.test(field)) return undefined;
  return RESERVED.has(field) ? `__${field}__` : field.replace(/__|[-./]/g, (found) => own(ESCAPES, found) ?? found);
}

const TEXT: Schema = { type: "string" };
const METADATA: Schema = { type: "object", properties: { name: TEXT, generateName: TEXT } };

/** Gives values the types that their schema gives them in CEL. Each object and list is converted once. */
export class Typing {
  private readonly done = new Map<Json, unknown>();

  constructor(private readonly root: Schema) {}

  convert(value: Json, node: Schema | undefined): unknown {
    if (isNumeric(value))
      return node?.type === "number" || !Number.isInteger(Number(value)) ? Number(value) : BigInt(value);
    if (typeof value === "string")
      return node?.type === "string" && node.format ? formatted(value, node.format) : value;
    if (typeof value !== "object" || value === null) return value;
    let converted = this.done.get(value);
    if (converted === undefined) {
      this.done.set(value, (converted = isObject(value) ? this.object(value, node) : this.list(value, node)));
    }
    return converted;
  }

  private list(items: Json[], node: Schema | undefined): unknown[] {
    const list = items.map((item) => this.convert(item, node?.items));
    if ((node?.["x-kubernetes-list-type"] ?? "atomic") !== "atomic") unordered.add(list);
    return list;
  }

  private object(object: JsonObject, node: Schema | undefined): Map<string, unknown> {
    const hasFields = node !== undefined && mapValues(node) === undefined && node.type === "object";
    const isResource = node === this.root || node?.["x-kubernetes-embedded-resource"];
    const map = new Map<string, unknown>();
    for (const [key, member] of Object.entries(object)) {
      // To a rule, a field that is null is not set. An entry of a map is.
      if (member === undefined || (member === null && hasFields)) continue;
      const value = this.convert(member, isResource && key === "metadata" ? METADATA : childOf(node, key));
      map.set(hasFields ? key.replace(/__|[-./]/g, (found) => own(ESCAPES, found) ?? found) : key, value);
      if (hasFields && RESERVED.has(key)) map.set(`__${key}__`, value);
    }
    return map;
  }
}

/** A string that its format's parser refuses is reported by the format check, and stays a string here. */
function formatted(text: string, format: string): unknown {
  if (format === "byte") return new Uint8Array(Buffer.from(text, "base64"));
  if (format === "date") return parseDate(text) ?? text;
  if (format === "date-time") return parseTimestamp(text) ?? text;
  const nanos = format === "duration" ? parseDurationFormat(text) : undefined;
  return nanos === undefined ? text : toDuration(nanos);
}

export function toDuration(nanos: bigint): Duration {
  return new Duration(nanos / 1_000_000_000n, Number(nanos % 1_000_000_000n));
}

export function nanosOf({ seconds, nanos }: Duration): bigint {
  return seconds * 1_000_000_000n + BigInt(nanos);
}

/** A number, string or boolean that orders as the value does. */
export function ordinal(value: unknown): unknown {
  if (value instanceof Duration) return nanosOf(value);
  if (value instanceof Date) return value.getTime();
  return value instanceof UnsignedInt ? value.value : value;
}

export function equals(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  spend(1);
  const [a, b] = [ordinal(left), ordinal(right)];
  if (isNumeric(a) && isNumeric(b)) return a == b;
  if (Array.isArray(a) && Array.isArray(b)) {
    if (a.length !== b.length) return false;
    return a.every((item, i) => equals(item, b[i]) || (unordered.has(a) && b.some((other) => equals(item, other))));
  }
  if (a instanceof Map && b instanceof Map) {
    return a.size === b.size && [...a].every(([key, value]) => b.has(key) && equals(value, b.get(key)));
  }
  if (a instanceof Optional && b instanceof Optional) return equals(a.orValue(undefined), b.orValue(undefined));
  if (a instanceof Opaque && b instanceof Opaque) return a.kind === b.kind && a.text === b.text;
  return a instanceof Uint8Array && b instanceof Uint8Array && Buffer.compare(a, b) === 0;
}

function expected(type: string): never {
  throw new Unsupported(`a function was given something other than ${type}`);
}

export function asString(value: unknown): string {
  if (typeof value !== "string") return expected("a string");
  spend(value.length >> 5);
  return value;
}

export function asList(value: unknown): unknown[] {
  if (!Array.isArray(value)) return expected("a list");
  spend(value.length);
  return value;
}

export function asInt(value: unknown): number {
  return typeof value === "bigint" ? Number(value) : expected("an int");
}

export function asOpaque<T>(value: unknown, kind: string): T {
  return value instanceof Opaque && value.kind === kind ? (value.value as T) : expected(`a ${kind}`);
}

/** The parsed text, or the error that the rule ends in. */
export function parsed<T>(text: unknown, what: string, parse: (text: string) => T | undefined): T {
  const value = parse(asString(text));
  if (value === undefined) throw new RuleError(`${quoteValue(text)} is not ${what}`);
  return value;
}
