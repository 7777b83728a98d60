import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import type { RE2JS } from "re2js";
import { regexFor, Unsupported } from "../regex.js";
import { spend } from "./budget.js";
import { asInt, asList, asString, nanosOf, Opaque, RuleError, type Library } from "./values.js";

/** CEL counts code points, where JavaScript counts UTF-16 units. */
const characters = (text: unknown): string[] => [...asString(text)];

function position(index: unknown, length: number): number {
  const at = asInt(index);
  if (at < 0 || at > length) throw new RuleError(`index out of range: ${at}`);
  return at;
}

function regex(pattern: unknown, text: string): RE2JS {
  try {
    const compiled = regexFor(asString(pattern), text);
    spend((compiled.programSize() * text.length) >> 7);
    return compiled;
  } catch (error) {
    throw error instanceof SyntaxError ? new RuleError(error.message) : error;
  }
}

function findAll(text: unknown, pattern: unknown, limit: unknown = -1n): string[] {
  const matcher = regex(pattern, asString(text)).matcher(asString(text));
  const found: string[] = [];
  let end = -1;
  while (found.length !== asInt(limit) && matcher.find()) {
    spend(1 + (asString(text).length >> 7));
    // Go skips an empty match that touches the one before.
    if (matcher.end() > end) found.push(matcher.group() ?? "");
    end = matcher.end();
  }
  return found;
}

function split(text: unknown, separator: unknown, limit: unknown = -1n): string[] {
  const parts = separator === "" ? characters(text) : asString(text).split(asString(separator));
  const count = asInt(limit);
  spend(parts.length);
  if (count < 0 || parts.length <= count) return parts;
  return count === 0 ? [] : [...parts.slice(0, count - 1), parts.slice(count - 1).join(asString(separator))];
}

function replace(text: unknown, from: unknown, to: unknown, limit: unknown = -1n): string {
  const parts = from === "" ? ["", ...characters(text), ""] : asString(text).split(asString(from));
  const count = asInt(limit) < 0 ? parts.length : asInt(limit);
  return parts.reduce((joined, part, i) => joined + asString(i <= count ? to : from) + part);
}

export function indexInString(text: unknown, sought: unknown, from: unknown, last: boolean): bigint {
  const all = characters(text);
  const start = from === undefined ? undefined : all.slice(0, position(from, all.length)).join("").length;
  const at = asString(text)[last ? "lastIndexOf" : "indexOf"](asString(sought), start);
  return BigInt(at < 0 ? -1 : characters(asString(text).slice(0, at)).length);
}

function toText(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value === "bigint" || typeof value === "boolean") return String(value);
  if (value instanceof UnsignedInt) return String(value.value);
  if (value instanceof Opaque) return value.text;
  if (value instanceof Uint8Array) return Buffer.from(value).toString("utf8");
  if (value instanceof Duration) return `${Number(nanosOf(value)) / 1e9}s`;
  if (value instanceof Date) return value.toISOString().replace(/\.?0*Z$/, "Z");
  // Outside this range, Go and JavaScript write a double differently.
  const isPlain = typeof value === "number" && (value === 0 || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e6));
  if (isPlain) return String(value);
  throw new Unsupported("this value can't be written as a string");
}

function format(template: unknown, values: unknown): string {
  const rest = [...asList(values)];
  return asString(template).replace(/%(?:\.\d+)?./g, (clause) => {
    if (clause === "%%") return "%";
    if (clause === "%s" || clause === "%d") return asString(toText(rest.shift()));
    throw new Unsupported(`format() with ${clause} is not supported`);
  });
}

function trim(text: unknown): string {
  const all = characters(text);
  const isVisible = (character: string): boolean => !/\p{White_Space}/u.test(character);
  return all.slice(Math.max(all.findIndex(isVisible), 0), all.findLastIndex(isVisible) + 1).join("");
}

export const STRINGS: Library = {
  matches: (text, pattern) => regex(pattern, asString(text)).test(asString(text)),
  find: (text, pattern) => findAll(text, pattern, 1n)[0] ?? "",
  findAll,
  split,
  replace,
  format,
  trim,
  string: toText,
  contains: (text, part) => asString(text).includes(asString(part)),
  join: (list, separator = "") =>
    asList(list)
      .map((item, i) => asString(i > 0 ? separator : "") + asString(item))
      .join(""),
  charAt: (text, index) => characters(text)[position(index, characters(text).length)] ?? "",
  lowerAscii: (text) => asString(text).replace(/[A-Z]+/g, (run) => run.toLowerCase()),
  upperAscii: (text) => asString(text).replace(/[a-z]+/g, (run) => run.toUpperCase()),
  substring(text, start, end) {
    const all = characters(text);
    const to = end === undefined ? all.length : position(end, all.length);
    return all.slice(position(start, to), to).join("");
  },
  "strings.quote"(text) {
    const names: Record<string, string> = {
      "\x07": "a",
      "\b": "b",
      "\f": "f",
      "\n": "n",
      "\r": "r",
      "\t": "t",
      "\v": "v",
      "\\": "\\",
      '"': '"',
    };
    return `"${characters(text)
      .map((character) => (names[character] ? `\\${names[character]}` : character))
      .join("")}"`;
  },
};
