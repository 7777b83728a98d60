import type { Schema } from "../model/crd.js";
import { clone, isObject, setOwn, type Json, type JsonObject } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { EACH, expand, valueAt, type Path, type Pattern } from "../model/path.js";
import { nodeAt } from "../schema/walk.js";

/** Whether `put` would work: every parent is the right container, or absent. */
export function canPut(root: JsonObject, path: Path): boolean {
  return path.every((segment, depth) => {
    const parent = valueAt(root, path.slice(0, depth)) ?? undefined;
    if (typeof segment === "string") return parent === undefined || isObject(parent);
    if (parent !== undefined && !Array.isArray(parent)) return false;
    // A gap in a list of objects can be filled with empty ones. One in a list of scalars can't.
    return segment <= (parent?.length ?? 0) || typeof path[depth + 1] === "string";
  });
}

/** Sets a value, making the parents that are missing. */
export function put(root: JsonObject, path: Path, value: Json): void {
  let parent: Json = root;
  for (const [depth, segment] of path.entries()) {
    const next = path[depth + 1];
    const container = typeof next === "number" ? [] : {};
    const child: Json = next === undefined ? value : (valueAt(parent, [segment]) ?? container);
    if (Array.isArray(parent)) {
      while (parent.length < (segment as number)) parent.push({});
      parent[segment as number] = child;
    } else setOwn(parent as JsonObject, segment as string, child);
    parent = child;
  }
}

/** The parents that it empties go too, for as long as `isSpare` says so. */
export function remove(root: JsonObject, path: Path, isSpare?: (parent: Path) => boolean): void {
  const [above, last] = [path.slice(0, -1), path.at(-1)];
  const parent = valueAt(root, above);
  if (Array.isArray(parent) && typeof last === "number") parent.splice(last, 1);
  else if (isObject(parent) && typeof last === "string") delete parent[last];
  const isLabels = above[0] === "metadata" && above.length === 2;
  if (isEmpty(parent) && typeof above.at(-1) === "string" && (isLabels || isSpare?.(above)))
    remove(root, above, isSpare);
}

/** A copy that shares `managedFields`, which are often most of an object. */
export function contentCopy(object: KubeObject): KubeObject {
  const { managedFields, ...metadata } = object.metadata;
  const copy = clone({ ...object, metadata });
  return managedFields ? { ...copy, metadata: { ...copy.metadata, managedFields } } : copy;
}

/** Where a pattern points, in each item that exists. `[*]` is each key of a map, but not each field of an object. */
export function placesOf(object: JsonObject, pattern: Pattern, schema?: Schema): Path[] {
  const depth = pattern.lastIndexOf(EACH) + 1;
  const isField = (item: Path): boolean =>
    item.some(
      (key, i) => pattern[i] === EACH && typeof key === "string" && nodeAt(schema, item.slice(0, i))?.properties,
    );
  const items = expand(object, pattern.slice(0, depth)).filter((item) => !isField(item));
  return items.map((item) => [...item, ...pattern.slice(depth)] as Path);
}

export function isEmpty(value: Json | undefined): boolean {
  return Array.isArray(value) ? value.length === 0 : isObject(value) && Object.keys(value).length === 0;
}

/** The indexes and keys that a path has where its pattern says `[*]`. */
export function indexesOf(pattern: Pattern, path: Path): Path {
  return pattern.flatMap((segment, i) => (segment === EACH ? [path[i] ?? 0] : []));
}

export function withIndexes(pattern: Pattern, indexes: Path): Path {
  let used = 0;
  return pattern.map((segment) => (segment === EACH ? (indexes[used++] ?? 0) : segment));
}

/** Puts list items in order. */
export function comparePaths(a: Path, b: Path): number {
  const depth = a.findIndex((segment, i) => segment !== b[i]);
  const [x, y] = [a[depth], b[depth]];
  if (x === undefined || y === undefined) return a.length - b.length;
  return typeof x === "number" && typeof y === "number" ? x - y : String(x) < String(y) ? -1 : 1;
}
