import { isAlias, isCollection, isPair, isScalar, stringify, type ParsedNode } from "yaml";
import { resolvePlain } from "../load/scalar.js";
import { equal, isObject, own, stringifyJson, type Json, type JsonObject } from "../model/json.js";
import { startsWith, type Path } from "../model/path.js";
import { YAML_STYLE } from "../schema/validate/cel/documents.js";

/** What the two writers, of block and of flow style, know of a document's change. */
export interface Edit {
  text: string;
  /** In order, with paths from the document's root. */
  moves: { from: Path; to: Path }[];
  /** An anchor has changed under its aliases, so they are written out. */
  expandsAliases: boolean;
}

export function sourceOf(path: Path, { moves }: Edit): Path {
  return moves.reduceRight<Path>(
    (at, { from, to }) => (startsWith(at, to) ? [...from, ...at.slice(to.length)] : at),
    path,
  );
}

/** The old keys, gone or not, in their order. A new key follows the one whose value it took, or comes last. */
export function keysInOrder(old: readonly string[], after: JsonObject, path: Path, edit: Edit): string[] {
  const added = Object.keys(after).filter((key) => own(after, key) !== undefined && !old.includes(key));
  const here = sourceOf(path, edit);
  const follows = added.map((key) => {
    const sources = edit.moves.filter(({ to }) => startsWith(to, [...path, key])).map(({ to }) => sourceOf(to, edit));
    const siblings = sources.flatMap((from) => (startsWith(from, here) ? (from[here.length] ?? []) : []));
    return old.find((other) => siblings.includes(other));
  });
  return [...old, undefined].flatMap((key) => [
    ...(key === undefined ? [] : [key]),
    ...added.filter((_, i) => follows[i] === key),
  ]);
}

/** For each new item, the index of the old one that it is, or -1. */
export function matchItems(before: readonly (Json | undefined)[], after: readonly Json[]): number[] {
  if (before.length === after.length) return after.map((_, i) => i);
  // Steps add items or take them away, and keep the order of the rest.
  let next = 0;
  return after.map((item, i) => {
    const spare = Math.max(0, before.length - next - (after.length - i));
    const scores = before.slice(next, next + spare + 1).map((other) => likeness(other, item));
    const best = Math.max(-1, ...scores);
    const isNew = best < 0 || (best === 0 && before.length - next < after.length - i);
    if (isNew) return -1;
    const match = next + scores.indexOf(best);
    next = match + 1;
    return match;
  });
}

/** How many fields two items share. */
function likeness(a: Json | undefined, b: Json): number {
  if (equal(a, b)) return Infinity;
  return isObject(a) && isObject(b) ? Object.keys(a).filter((key) => equal(a[key], own(b, key))).length : 0;
}

/** Whether a node's text can stand as it is. */
export function isUnchanged(node: ParsedNode | null, before: Json | undefined, after: Json, edit: Edit): boolean {
  return equal(before, after) && !(edit.expandsAliases && hasAlias(node));
}

function hasAlias(node: unknown): boolean {
  if (isPair(node)) return hasAlias(node.key) || hasAlias(node.value);
  return isCollection(node) ? node.items.some(hasAlias) : isAlias(node);
}

export function keyOf(node: ParsedNode): string {
  return isScalar(node) ? String(node.type === "PLAIN" ? resolvePlain(node.source) : node.source) : "";
}

/** On one line, in the quotes of the value that it replaces. */
export function scalarText(value: Json, old?: ParsedNode | null): string {
  if (typeof value !== "string") return stringifyJson(value);
  const quotes = isScalar(old) ? old.type : undefined;
  if (quotes === "QUOTE_DOUBLE" || /\p{Cc}/u.test(value)) return stringifyJson(value);
  if (quotes === "QUOTE_SINGLE") return `'${value.replaceAll("'", "''")}'`;
  const isPlain = resolvePlain(value) === value && stringify(value, YAML_STYLE) === `${value}\n`;
  return isPlain ? value : stringifyJson(value);
}
