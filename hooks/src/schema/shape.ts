import type { Schema } from "../model/crd.js";
import { mapValues, PRESERVE } from "./walk.js";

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
