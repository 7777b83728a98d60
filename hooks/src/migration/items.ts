import type { Schema } from "../model/crd.js";
import { digest, isObject, type Json } from "../model/json.js";
import { formatPath, startsWith, valueAt, type Path, type Pattern } from "../model/path.js";
import { nodeAt } from "../schema/walk.js";

/** Where a value was, in a form that outlasts a change in the order of a list. */
export interface Saved {
  path: Path;
  /** In a list: the digest that its item is known by, and how many items there were if the item has no key. */
  item?: string;
  of?: number;
}

/** The digests that the innermost list item on a path is known by: of its keys or its name, then of all its other fields. */
export function identitiesAt(object: Json, path: Path, ends: readonly Pattern[], schema: Schema): string[] {
  const at = path.slice(0, path.findLastIndex((key) => typeof key === "number") + 1);
  const item = valueAt(object, at);
  if (at.length === 0) return [];
  const fields = Object.entries(isObject(item) ? item : {}).filter(
    ([key]) => !ends.some((end) => startsWith(end, [...at, key])),
  );
  const keys = nodeAt(schema, at.slice(0, -1))?.["x-kubernetes-list-map-keys"] ?? ["name"];
  const keyed = fields.filter(([key]) => keys.includes(key));
  return [...(keyed.length === keys.length ? [keyed] : []), fields].map((some) =>
    digest(Object.fromEntries(some)).slice(0, 6),
  );
}

export function savedAt(object: Json, path: Path, ends: readonly Pattern[], schema: Schema): Saved {
  const [item, rest] = identitiesAt(object, path, ends, schema);
  const list = valueAt(
    object,
    path.slice(
      0,
      path.findLastIndex((key) => typeof key === "number"),
    ),
  );
  return { path, item, of: item && !rest && Array.isArray(list) ? list.length : undefined };
}

/** Finds what was saved for a path of the object as it is now. An item with no key that was edited is known by its index. */
export function savedFinder<T extends Saved>(
  saved: readonly T[],
  object: Json,
  ends: readonly Pattern[],
  schema: Schema,
): (path: Path) => T | undefined {
  const keysOf = ({ path, item, of }: Saved): string[] => [
    `${item} at ${formatPath(path)}`,
    `${item} in ${formatPath(path.map((key) => (typeof key === "number" ? 0 : key)))}`,
    `${of ?? item} at ${formatPath(path)}`,
  ];
  const found = new Map<string, T | undefined>();
  for (const entry of saved)
    for (const key of new Set(keysOf(entry))) found.set(key, found.has(key) ? undefined : entry);
  return (path) =>
    keysOf(savedAt(object, path, ends, schema))
      .map((key) => found.get(key))
      .find(Boolean);
}
