import type { Schema } from "../model/crd.js";
import { entryKey, membersOf, type FieldPath } from "../model/field-set.js";
import { canonical, childrenIn, equal, isObject, own, type Json, type JsonObject } from "../model/json.js";
import type { KubeObject, ManagedFieldsEntry } from "../model/kube.js";
import { valueAt, type Path } from "../model/path.js";
import { childOf, nodeAt } from "../schema/walk.js";

/** Fields that an entry of managedFields is to own. */
export interface FieldClaim {
  entry: Omit<ManagedFieldsEntry, "fieldsV1">;
  fields: FieldPath[];
}

/** What managedFields call the value at a path. Inside an atomic list or map, that is the whole of it. */
export function fieldPathOf(object: JsonObject, path: Path, schema: Schema): FieldPath {
  const fieldPath: string[] = [];
  let value: Json | undefined = object;
  let node: Schema | undefined = schema;
  for (const segment of path) {
    if (isAtomic(value, node)) break;
    value = valueAt(value, [segment]);
    fieldPath.push(typeof segment === "string" ? `f:${segment}` : itemKey(value, node));
    node = childOf(node, segment);
  }
  return fieldPath;
}

/** Whether the entry owns the field, something in it, or a parent that was atomic when it wrote. */
export function ownsField(entry: ManagedFieldsEntry, fieldPath: FieldPath): boolean {
  let node: Json | undefined = entry.fieldsV1;
  for (const [depth, key] of fieldPath.entries()) {
    if (!isObject(node)) return false;
    const child: Json | undefined = own(node, key);
    if (child === undefined) return depth > 0 && !key.startsWith("f:") && isLeaf(node);
    node = child;
  }
  return node !== undefined;
}

const leaves = new WeakMap<JsonObject, boolean>();

/** Counting a long list's keys for each of its items would take quadratic time. */
function isLeaf(node: JsonObject): boolean {
  if (!leaves.has(node)) leaves.set(node, Object.keys(node).length === 0);
  return leaves.get(node) === true;
}

/**
 * A write makes its writer the owner of each value that it changes. These are the claims that undo that, and that
 * give a moved value to the owners of its sources. `lost` are the ones that the write itself wipes.
 */
export function claimsFor(
  before: KubeObject,
  after: KubeObject,
  sourcesOf: (leaf: Path) => Path[],
  schema: Schema,
  entries: readonly ManagedFieldsEntry[],
): { claims: FieldClaim[]; lost: FieldClaim[] } {
  const [claims, lost] = [new Map<string, FieldClaim>(), new Map<string, FieldClaim>()];
  const ownersAt = (path: Path): ManagedFieldsEntry[] => {
    if (valueAt(before, path) === undefined) return [];
    const fieldPath = fieldPathOf(before, path, schema);
    return entries.filter((entry) => ownsField(entry, fieldPath));
  };
  // The items of a keyed list move up when one before them is dropped.
  const pathBefore = (leaf: Path): Path =>
    leaf.reduce<Path>((at, key, depth) => {
      const [list, node] = [valueAt(before, at), nodeAt(schema, at)];
      const now = valueAt(after, leaf.slice(0, depth));
      if (!Array.isArray(list) || !Array.isArray(now) || list.length === now.length) return [...at, key];
      const index = list.findIndex((item) => itemKey(item, node) === itemKey(now[key as number], node));
      return [...at, index < 0 ? key : index];
    }, []);
  const { labels, annotations } = after.metadata;
  const keys = leavesOf({ labels, annotations }, undefined, ["metadata"]).filter((path) => sourcesOf(path).length > 0);
  for (const leaf of [...leavesOf({ ...after, metadata: undefined }, schema, []), ...keys]) {
    const was = pathBefore(leaf);
    const changed = !equal(valueAt(before, was), valueAt(after, leaf));
    const direct = ownersAt(was);
    if (direct.length > 0 && !changed) continue;
    const owners = direct.length > 0 ? direct : sourcesOf(was).flatMap(ownersAt);
    const fields = withItems(fieldPathOf(after, leaf, schema));
    for (const owner of owners) for (const into of changed ? [claims, lost] : [claims]) add(into, owner, fields);
  }
  return { claims: [...claims.values()], lost: [...lost.values()] };
}

/** Who owns the values at these paths, and what in them. */
export function ownersOf(
  object: JsonObject,
  paths: readonly Path[],
  schema: Schema,
  entries: readonly ManagedFieldsEntry[],
): FieldClaim[] {
  const claims = new Map<string, FieldClaim>();
  for (const field of paths.flatMap((path) => fieldsUnder(object, path, schema)))
    for (const entry of entries) if (ownsField(entry, field)) add(claims, entry, [field]);
  return [...claims.values()];
}

/** What a manager owns that has set the whole value at a path. */
export function fieldsUnder(object: JsonObject, path: Path, schema: Schema): FieldPath[] {
  const leaves = leavesOf(valueAt(object, path), nodeAt(schema, path), path);
  return leaves.flatMap((leaf) => withItems(fieldPathOf(object, leaf, schema)));
}

function add(
  claims: Map<string, FieldClaim>,
  { fieldsV1: _fields, ...entry }: ManagedFieldsEntry,
  fields: FieldPath[],
): void {
  const claim = claims.get(entryKey(entry)) ?? { entry, fields: [] };
  claim.fields.push(...fields);
  claims.set(entryKey(entry), claim);
}

/** Whoever owns a field of a keyed item owns the item too. */
function withItems(fieldPath: FieldPath): FieldPath[] {
  const items = fieldPath.flatMap((key, i) => (key.startsWith("k:") ? [fieldPath.slice(0, i + 1)] : []));
  return [...items, fieldPath];
}

function leavesOf(value: Json | undefined, node: Schema | undefined, at: Path): Path[] {
  if (value === undefined) return [];
  if (typeof value !== "object" || value === null || isAtomic(value, node)) return [at];
  const children = childrenIn(value);
  if (children.length === 0 || node?.["x-kubernetes-list-type"] === "set") {
    return children.length === 0 ? [at] : children.map(([index]) => [...at, index]);
  }
  return children.flatMap(([segment, child]) => leavesOf(child, childOf(node, segment), [...at, segment]));
}

function isAtomic(value: Json | undefined, node: Schema | undefined): boolean {
  if (Array.isArray(value)) return !["map", "set"].includes(node?.["x-kubernetes-list-type"] ?? "");
  return node?.["x-kubernetes-map-type"] === "atomic";
}

function itemKey(item: Json | undefined, list: Schema | undefined): string {
  const keys = list?.["x-kubernetes-list-map-keys"];
  if (keys === undefined) return `v:${canonical(item)}`;
  return `k:${canonical(Object.fromEntries(keys.map((key) => [key, valueAt(item, [key])])))}`;
}

export function ownsContent(entry: ManagedFieldsEntry): boolean {
  return membersOf(entry.fieldsV1).some(([top]) => top !== "f:metadata");
}
