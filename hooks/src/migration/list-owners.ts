import type { Schema } from "../model/crd.js";
import { fieldsFrom, membersOf, type FieldPath } from "../model/field-set.js";
import { childrenIn, equal, isObject, own, parseJson, parseObject, stringifyJson, type Json } from "../model/json.js";
import type { KubeObject, ManagedFieldsEntry } from "../model/kube.js";
import { withEntries } from "../model/patch.js";
import { expand, formatPath, valueAt, type Path, type Pattern } from "../model/path.js";
import { fieldPathOf, fieldsUnder } from "./ownership.js";

// Once an atomic list is keyed, a manager that owns it only as a whole can remove no item. A list whose key is renamed is
// atomic in the bridge, and the server then forgets who owns which item.

/** By a list's path, then by manager: the new keys of the items that it owned. Only where several share a list. */
export const LIST_OWNERS_ANNOTATION = "crdlift.dev/list-owners";
type ItemOwners = Record<string, Record<string, string[]>>;

/** The annotation for an object whose lists are about to lose their items' owners; undefined if nothing would be lost. */
export function noteItemOwners(
  stored: KubeObject,
  migrated: KubeObject,
  lists: readonly Pattern[],
  schemas: { bridge: Schema; target: Schema },
): string | undefined {
  const noted = itemOwnersOf(stored);
  for (const path of lists.flatMap((list) => expand(stored, list))) {
    const owners = (stored.metadata.managedFields ?? []).flatMap((entry): [string, string[]][] => {
      const owned = valueAt(entry.fieldsV1, fieldPathOf(stored, path, schemas.bridge));
      const keys = Object.keys(isObject(owned) ? owned : {}).filter((key) => key.startsWith("k:"));
      const items = itemPaths(stored, path).filter((at) => keys.some((key) => hasKey(valueAt(stored, at), key)));
      return items.length > 0 ? [[managerOf(entry), items.map((at) => keyOf(migrated, at, schemas.target))]] : [];
    });
    if (owners.length > 1) noted[formatPath(path)] = Object.fromEntries(owners);
  }
  return Object.keys(noted).length > 0 ? stringifyJson({ format: 1, lists: noted }) : undefined;
}

/** The object with each manager that owns one of these lists as a whole owning its items instead. */
export function withItemOwners(object: KubeObject, lists: readonly Pattern[], schema: Schema): KubeObject {
  const noted = itemOwnersOf(object);
  const paths = lists.flatMap((list) => expand(object, list));
  const managedFields = object.metadata.managedFields?.map((entry) => {
    const gained = paths.flatMap((path): FieldPath[] => {
      if (!equal(valueAt(entry.fieldsV1, fieldPathOf(object, path, schema)), {})) return [];
      const owners = own(noted, formatPath(path)) ?? {};
      const isOwn = (key: string): boolean =>
        own(owners, managerOf(entry))?.includes(key) === true || !Object.values(owners).flat().includes(key);
      const parts = childrenIn(valueAt(object, path)).map(([key]) => [...path, key]);
      const items = parts.filter((at) => isOwn(keyOf(object, at, schema)));
      return items.flatMap((at) => fieldsUnder(object, at, schema));
    });
    if (gained.length === 0) return entry;
    const isList = (member: FieldPath): boolean => paths.some((at) => equal(fieldPathOf(object, at, schema), member));
    return { ...entry, fieldsV1: fieldsFrom([...membersOf(entry.fieldsV1).filter((at) => !isList(at)), ...gained]) };
  });
  const annotations = withEntries(object.metadata.annotations, { [LIST_OWNERS_ANNOTATION]: undefined });
  return { ...object, metadata: { ...object.metadata, annotations, managedFields } };
}

function itemOwnersOf({ metadata }: KubeObject): ItemOwners {
  const lists = parseObject(metadata.annotations?.[LIST_OWNERS_ANNOTATION])?.lists;
  const isOwners = (owners: unknown): boolean => isObject(owners) && Object.values(owners).every(Array.isArray);
  return isObject(lists) && Object.values(lists).every(isOwners) ? (lists as ItemOwners) : {};
}

function itemPaths(object: KubeObject, list: Path): Path[] {
  const items = valueAt(object, list);
  return Array.isArray(items) ? items.map((_, i) => [...list, i]) : [];
}

function keyOf(object: KubeObject, item: Path, schema: Schema): string {
  return fieldPathOf(object, item, schema).at(-1) ?? "";
}

function hasKey(item: Json | undefined, key: string): boolean {
  const fields = parseJson(key.slice("k:".length));
  return isObject(fields) && Object.entries(fields).every(([name, value]) => equal(valueAt(item, [name]), value));
}

function managerOf({ manager, operation }: ManagedFieldsEntry): string {
  return `${manager} ${operation}`;
}
