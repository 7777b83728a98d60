import type { Schema } from "../model/crd.js";
import { equal } from "../model/json.js";
import { mapValues, PRESERVE } from "./walk.js";

const NOT_CONSTRAINTS = new Set(["description", "properties", "items", "additionalProperties"]);

/** A node that accepts and keeps anything. */
export function opaque(nullable: boolean | undefined): Schema {
  return nullable ? { [PRESERVE]: true, nullable } : { [PRESERVE]: true };
}

/** Whether one node can describe the values of both. */
export function sameShape(a: Schema, b: Schema): boolean {
  if (a.type !== b.type || a["x-kubernetes-int-or-string"] !== b["x-kubernetes-int-or-string"]) return false;
  if (a["x-kubernetes-embedded-resource"] !== b["x-kubernetes-embedded-resource"]) return false;
  if ((a.additionalProperties === true) !== (b.additionalProperties === true)) return false;
  if (a.type === "array" && a[PRESERVE] !== b[PRESERVE]) return false;
  if (a.type === undefined && (a.items === undefined) !== (b.items === undefined)) return false;
  return !mapMeetsFields(a, b) && !mapMeetsFields(b, a);
}

/** Whether two nodes are seen to mean the same with no look at their children. */
export function isPlainlySame(a: Schema, b: Schema): boolean {
  return a === b || (isLeaf(a) && isLeaf(b) && hasSameConstraints(a, b));
}

function isLeaf({ properties, items, additionalProperties }: Schema): boolean {
  return properties === undefined && items === undefined && additionalProperties === undefined;
}

/** Most nodes of two releases differ only in their prose, or in their children. */
export function hasSameConstraints(old: Schema, next: Schema): boolean {
  const isSame = (key: string): boolean =>
    NOT_CONSTRAINTS.has(key) || equal(old[key as keyof Schema], next[key as keyof Schema]);
  return Object.keys(old).every(isSame) && Object.keys(next).every(isSame);
}

/** The server refuses `properties` beside `additionalProperties`. */
function mapMeetsFields(map: Schema, other: Schema): boolean {
  return mapValues(map) !== undefined && !mapValues(other) && (other.properties !== undefined || !!other[PRESERVE]);
}

/** The server only takes a keyed list whose keys are scalars that are always there, and a set of whole values. */
export function withSoundListType(list: Schema): Schema {
  const { "x-kubernetes-list-type": listType, "x-kubernetes-list-map-keys": keys = [], ...atomic } = list;
  if (listType !== "map" && listType !== "set") return list;
  const items = list.items ?? {};
  const isSoundKey = (key: string): boolean => {
    const field = items.properties?.[key];
    const present = field?.default !== undefined || items.required?.includes(key) === true;
    return field !== undefined && present && !field.nullable && !field[PRESERVE];
  };
  const typed = items.type !== undefined || items["x-kubernetes-int-or-string"] === true;
  return typed && !items.nullable && keys.every(isSoundKey) ? list : atomic;
}
