import { hash, randomUUID } from "node:crypto";
import { truncated } from "./finding.js";

/** JSON as Kubernetes has it: an integer that a double can't hold exactly is a bigint, and no other is. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads a user's key, to which `__proto__` and `constructor` are names like any other. */
export function own<T>(object: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return object !== undefined && Object.hasOwn(object, key) ? object[key] : undefined;
}

export function setOwn<T>(object: Record<string, T>, key: string, value: T): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

/** The items of a list by their indexes, or the members of an object by their keys. A scalar has none. */
export function childrenIn(value: Json | undefined): [string | number, Json | undefined][] {
  if (Array.isArray(value)) return [...value.entries()];
  return isObject(value) ? Object.entries(value) : [];
}

export function clone<T>(value: T): T {
  if (Array.isArray(value)) return value.map(clone) as T;
  if (!isObject(value)) return value;
  const copy: JsonObject = {};
  for (const key of Object.keys(value)) if (value[key] !== undefined) setOwn(copy, key, clone(value[key]));
  return copy as T;
}

/** Deep equality, in which key order means nothing and an undefined member is an absent one. */
export function equal(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (typeof a === "bigint" || typeof b === "bigint") return isNumeric(a) && isNumeric(b) && a == b;
  if (!isObject(a) || !isObject(b)) return false;
  for (const key in a) if (!equal(a[key], own(b, key))) return false;
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

export function isNumeric(value: unknown): value is number | bigint {
  return typeof value === "number" || typeof value === "bigint";
}

/** Stands in for a bigint while the built-in parser or serialiser works. Random, so that no data can imitate it. */
const BIG = `big-${randomUUID()}:`;
/** The digits come first, so that the search can skip ahead. */
const MAY_HOLD_BIG = /\d{16}(?<=(?:^|[:,[])\s*-?\d{16})/;
const QUOTE_OR_NUMBER = /"|-?\d[\d.eE+-]*/g;

/** JSON.parse, but integers above 2^53 stay exact. The libraries for that take eight times as long on a page of objects. */
export function parseJson(text: string): Json {
  if (!MAY_HOLD_BIG.test(text)) return JSON.parse(text) as Json;
  const marked = markBigIntegers(text);
  if (marked === undefined) return JSON.parse(text) as Json;
  return JSON.parse(marked, (_key, value: Json) =>
    typeof value === "string" && value.startsWith(BIG) ? BigInt(value.slice(BIG.length)) : value,
  ) as Json;
}

/** For text that anybody may have edited, such as an annotation. Undefined unless it is a JSON object. */
export function parseObject(text: string | undefined): JsonObject | undefined {
  try {
    const value = text === undefined ? undefined : parseJson(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function markBigIntegers(text: string): string | undefined {
  const tokens = new RegExp(QUOTE_OR_NUMBER);
  let marked = "";
  let copied = 0;
  for (let match = tokens.exec(text); match; match = tokens.exec(text)) {
    const token = match[0];
    if (token === '"') tokens.lastIndex = endOfString(text, tokens.lastIndex);
    else if (/^-?[1-9]\d{15,}$/.test(token) && !Number.isSafeInteger(Number(token))) {
      marked += `${text.slice(copied, match.index)}"${BIG}${token}"`;
      copied = tokens.lastIndex;
    }
  }
  return marked === "" ? undefined : marked + text.slice(copied);
}

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

/** JSON.stringify, but a bigint is written as the integer that it is. */
export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    const text = JSON.stringify(value, (_key, v: unknown) => (typeof v === "bigint" ? `${BIG}${v}` : v), indent);
    return text.replace(new RegExp(`"${BIG}(-?\\d+)"`, "g"), "$1");
  }
}

/** One text for all values that are `equal`. */
export function canonical(value: unknown): string {
  if (typeof value !== "object" || value === null)
    return typeof value === "bigint" ? String(value) : JSON.stringify(value ?? null);
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  let members = "";
  for (const key of Object.keys(value).sort()) {
    const member = (value as JsonObject)[key];
    if (member !== undefined) members += `${members && ","}${JSON.stringify(key)}:${canonical(member)}`;
  }
  return `{${members}}`;
}

export function sha256(data: string | Uint8Array): string {
  return hash("sha256", data);
}

/** A short fingerprint of a value. Digests are stored in clusters, so this function never changes. */
export function digest(value: unknown): string {
  return digestOfCanonical(canonical(value));
}

export function digestOfCanonical(text: string | Uint8Array): string {
  return sha256(text).slice(0, 20);
}

/** A value as a finding may quote it. */
export function quote(value: unknown, limit = 60): string {
  return truncated(canonical(value), limit);
}

/** A digest as a number, for a set that has an entry for each object. It is never stored. */
export function fingerprint(value: unknown): number {
  return parseInt(digest(value).slice(0, 13), 16);
}
