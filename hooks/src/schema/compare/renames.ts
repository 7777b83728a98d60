import type { Schema } from "../../model/crd.js";
import { EACH, formatPath, startsWith, type Pattern } from "../../model/path.js";
import { childrenOf, nodeAt, walk } from "../walk.js";
import type { Change, Pair } from "./change.js";
import { typeOf } from "./rules/type.js";

interface Field {
  path: Pattern;
  node: Schema;
}

/** Below this, two fields have only their type in common. */
const LIKELY = 3;
const COMMON_NAMES = ["name", "enabled", "type", "image", "version", "repository", "labels", "annotations"];
/** Each removed field is scored against each added one. */
const MOST_PAIRS = 1_000_000;

/** Gives each removed field that looks renamed a remedy that holds the migration's step. */
export function suggestRenames(changes: Change[], { before, after }: Pair<Schema>): Change[] {
  const pathsOf = (code: string): Pattern[] =>
    changes.flatMap((change) => (change.code === code && change.path ? [change.path] : []));
  const added: Field[] = [];
  for (const path of pathsOf("field-added"))
    walk(nodeAt(after, path) ?? {}, (node, at) => added.push({ path: at, node }), path);
  const removed = changes.filter(({ code, impact }) => code === "field-removed" && impact === "breaking");
  if (removed.length * added.length > MOST_PAIRS) return changes;
  const guesses = removed.flatMap((change) => {
    const from = { path: change.path ?? [], node: nodeAt(before, change.path ?? []) ?? {} };
    return added.flatMap((to) => {
      const path = destination(from, to);
      return path && isNamedAlike(from, to) ? [{ change, to: to.path, path, score: likeness(from, to) }] : [];
    });
  });
  const targets = new Map<Change, Pattern>();
  const taken = new Set<Pattern>();
  for (const { change, to, path } of guesses.filter(({ score }) => score >= LIKELY).sort((a, b) => b.score - a.score)) {
    if (targets.has(change) || taken.has(to)) continue;
    targets.set(change, path);
    taken.add(to);
  }
  return changes.map((change) => {
    const likelyTarget = targets.get(change);
    if (likelyTarget === undefined) return change;
    const remedy = `If it was renamed, add this step to a migration:\n${moveText(change.path ?? [], likelyTarget)}`;
    return { ...change, remedy, likelyTarget };
  });
}

export function moveText(from: Pattern, to: Pattern): string {
  return `- move: {from: ${pathText(from)}, to: ${pathText(to)}}`;
}

/** As YAML has to spell it between braces. */
export function pathText(path: Pattern): string {
  const text = formatPath(path);
  return /^[a-z][\w-]*(\.[\w-]+)+$|^spec$|^status$/i.test(text) ? text : JSON.stringify(text);
}

/** A single value may become the first item of a list. */
function destination(from: Field, to: Field): Pattern | undefined {
  if (typeOf(from.node) !== typeOf(to.node) || from.path[0] !== to.path[0]) return undefined;
  const lists = (path: Pattern): number => path.filter((segment) => segment === EACH).length;
  const isInSameList = startsWith(to.path, from.path.slice(0, from.path.lastIndexOf(EACH) + 1));
  if (isInSameList && lists(from.path) === lists(to.path)) return to.path;
  const becomesItem = isInSameList && to.path.at(-1) === EACH && lists(to.path) === lists(from.path) + 1;
  return becomesItem ? [...to.path.slice(0, -1), 0] : undefined;
}

/** Generated schemas repeat one shape under many names, so only the names, or one description, can show a rename. */
function isNamedAlike(from: Field, to: Field): boolean {
  const shared = from.path.findIndex((segment, i) => segment !== to.path[i]);
  const words = ({ path }: Field): string[] =>
    path.slice(shared).flatMap((segment) => (typeof segment === "string" ? wordsIn(segment) : []));
  const singular = (field: Field): string[] => words(field).map((word) => word.replace(/s$/, ""));
  const [a, b] = [nameOf(from), nameOf(to)];
  const isSibling = shared === from.path.length - 1 && to.path.slice(shared + 1).every((at) => at === EACH);
  const isExtended = isSibling && (a.startsWith(b) || b.startsWith(a));
  const isDescribedAlike = isSibling && proseOf(from.node).length > 5 && from.node.description === to.node.description;
  const isSameName = a === b && !COMMON_NAMES.includes(a);
  // Its fields have been respelt and its description edited, which no copy of a common shape shows.
  const [inside, insideNow] = [fieldsOf(from.node), fieldsOf(to.node)];
  const isReworded =
    isSibling &&
    overlap(inside, insideNow) < 1 &&
    overlap(inside.flatMap(wordsIn), insideNow.flatMap(wordsIn)) >= 0.5 &&
    overlap(proseOf(from.node), proseOf(to.node)) >= 0.6;
  return isSameName || isExtended || isDescribedAlike || isReworded || overlap(singular(from), singular(to)) >= 0.5;
}

function likeness(from: Field, to: Field): number {
  const [a, b] = [nameOf(from), nameOf(to)];
  const container = (path: Pattern): string => formatPath(path.slice(0, path.at(-1) === EACH ? -2 : -1));
  const names = a === b ? 3 : a.includes(b) || b.includes(a) ? 2 : overlap(wordsOf(from), wordsOf(to));
  const prose = overlap(proseOf(from.node), proseOf(to.node));
  const fields = overlap(fieldsOf(from.node), fieldsOf(to.node));
  const isSibling = container(from.path) === container(to.path);
  // A common name such as `name` or `enabled`, far away, says little.
  const isNear =
    isSibling || startsWith(to.path, from.path.slice(0, -1)) || startsWith(from.path, to.path.slice(0, -1));
  return (isNear ? names : names / 2) + Number(isSibling) + 3 * prose * prose + 5 * fields;
}

const lastName = ({ path }: Field): string => path.findLast((segment) => typeof segment === "string") ?? "";
const nameOf = (field: Field): string => lastName(field).toLowerCase().replace(/[-_]/g, "");
const wordsIn = (name: string): string[] => name.split(/[-_]|(?<=[a-z])(?=[A-Z])/).map((word) => word.toLowerCase());
const wordsOf = (field: Field): string[] => wordsIn(lastName(field));
const proseOf = ({ description = "" }: Schema): string[] => description.slice(0, 300).toLowerCase().match(/\w+/g) ?? [];

function fieldsOf(node: Schema): string[] {
  return childrenOf(node).flatMap(([segment, child]) => (typeof segment === "string" ? segment : fieldsOf(child)));
}

/** From 0, for nothing shared, to 1. */
export function overlap(a: string[], b: string[]): number {
  const all = new Set([...a, ...b]).size;
  return all === 0 ? 0 : (new Set(a).size + new Set(b).size - all) / all;
}
