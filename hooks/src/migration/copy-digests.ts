import { clone, digest, isObject, own, parseObject, setOwn, stringifyJson } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { EACH, expand, formatPath, overlaps, startsWith, valueAt, type Path, type Pattern } from "../model/path.js";
import { indexesOf, remove } from "./edit.js";

/** On an object that holds both shapes: what each end of a move held when the two last agreed. */
export const COPIED_ANNOTATION = "crdlift.dev/copied";

/** By the text of a path, then by its indexes. */
export type Digests = Record<string, Record<string, string>>;

export interface Stamp {
  paths: Digests;
  /** Of the rest of each list item that holds an end, by which the item is known again after the list has shifted. */
  items: Digests;
  /** The ends that crdlift wrote, and no client. */
  copies: string[];
  /** Of what each `set` computed, by its path. */
  sets: Digests;
}

/** Stands for the digest of a value that has been edited since, and so is later than its other end. */
const EDITED = "edited";
const stamps = new WeakMap<object, Stamp>();

export function isStamped({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[COPIED_ANNOTATION] !== undefined;
}

/** The ends of a release's moves. One that is neither stamped nor untouched loses its digests. */
export interface Ends {
  known: readonly Pattern[];
  stamped: readonly Pattern[];
  /** Of moves that have not run, so that what their digests say still holds. */
  untouched: readonly Pattern[];
}

/**
 * The annotation for an object in which the stamped ends agree, except at the paths that are `ahead` of their other end.
 * Ends that only another release's migrations know keep their digests.
 */
export function stamp(
  object: KubeObject,
  ends: Ends,
  { ahead, copied, sets }: { ahead: readonly Path[]; copied: readonly Path[]; sets: Digests },
): string | undefined {
  const earlier = stampOf(object);
  const stale = ends.known.filter((end) => !ends.untouched.includes(end)).map(formatPath);
  const paths = Object.fromEntries(Object.entries(earlier.paths).filter(([end]) => !stale.includes(end)));
  const items: Digests = {};
  const copies = new Set(earlier.copies);
  for (const end of ends.stamped) {
    const found = expand(object, end);
    if (found.length === 0) continue;
    const digestAt = (path: Path): string =>
      ahead.some((other) => overlaps(other, path)) ? EDITED : short(valueAt(object, path));
    setOwn(paths, formatPath(end), byIndex(end, found, digestAt));
    if (copied.some((path) => overlaps(path, end))) copies.add(formatPath(end));
    const list = itemPattern(end);
    if (list.length === 0) continue;
    items[formatPath(list)] ??= byIndex(list, expand(object, list), (path) => restOfItem(object, path, ends.known));
  }
  const entries = Object.entries(paths).sort(([a], [b]) => (a < b ? -1 : 1));
  const hasSets = Object.keys(sets).length > 0;
  if (entries.length === 0 && !hasSets) return undefined;
  return stringifyJson({
    format: 1,
    paths: Object.fromEntries(entries),
    items: Object.keys(items).length > 0 ? items : undefined,
    copies: [...copies].filter((end) => own(paths, end)).sort(),
    sets: hasSets ? sets : undefined,
  });
}

/** Damaged digests say nothing, so values that differ are a conflict, and neither is lost. */
export function stampOf({ metadata: { annotations = {} } }: KubeObject): Stamp {
  const known = stamps.get(annotations);
  if (known !== undefined) return known;
  const stored = parseObject(annotations[COPIED_ANNOTATION]) ?? {};
  const digests = (value: unknown): Digests =>
    isObject(value) && Object.values(value).every(isObject) ? (value as Digests) : {};
  const copies = Array.isArray(stored.copies) ? stored.copies.filter((end) => typeof end === "string") : [];
  const read = { paths: digests(stored.paths), items: digests(stored.items), copies, sets: digests(stored.sets) };
  stamps.set(annotations, read);
  return read;
}

/** The pattern of the innermost list item on the way to an end; empty if there is none. */
export function itemPattern(end: Pattern): Pattern {
  return end.slice(0, end.lastIndexOf(EACH) + 1);
}

export function restOfItem(object: KubeObject, item: Path, ends: readonly Pattern[]): string {
  const rest = { item: clone(valueAt(object, item)) };
  for (const end of ends.filter((other) => other.length > item.length && startsWith(other, item))) {
    for (const path of expand(rest, ["item", ...end.slice(item.length)]).reverse()) remove(rest, path);
  }
  return short(rest.item).slice(0, 6);
}

export function short(value: unknown): string {
  return digest(value).slice(0, 12);
}

function byIndex(pattern: Pattern, paths: Path[], digestAt: (path: Path) => string): Record<string, string> {
  return Object.fromEntries(paths.map((path) => [indexesOf(pattern, path).join(), digestAt(path)]));
}
