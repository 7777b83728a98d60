import type { Schema } from "../model/crd.js";
import { clone, isObject, own, setOwn, type Json, type JsonObject } from "../model/json.js";
import type { Path } from "../model/path.js";
import { childOf, PRESERVE, RESOURCE_FIELDS } from "./walk.js";

export interface Pruned {
  path: Path;
  value: Json;
}

/** What the API server does to an object before it validates it: prune, drop nulls, fill in defaults. */
export function coerce<T extends JsonObject>(object: T, schema: Schema): { object: T; pruned: Pruned[] } {
  const copy = clone(object);
  const pruned = prune(copy, schema);
  fillDefaults(copy, schema);
  return { object: copy, pruned };
}

/** Removes, in place, the fields that the schema lacks, and returns them. */
export function prune(object: JsonObject, schema: Schema): Pruned[] {
  const pruned: Pruned[] = [];
  const path: (string | number)[] = [];
  const descend = (segment: string | number, value: Json, node: Schema | undefined, keepUnknown: boolean): void => {
    if (typeof value !== "object" || value === null) return;
    path.push(segment);
    visit(value, node, keepUnknown || node?.[PRESERVE] === true);
    path.pop();
  };
  const visit = (value: Json[] | JsonObject, node: Schema | undefined, keepUnknown: boolean): void => {
    if (keepUnknown && node === undefined) return;
    // A list that preserves unknown fields does so for its items too.
    if (Array.isArray(value)) return value.forEach((item, i) => descend(i, item, node?.items, keepUnknown));
    const isResource = path.length === 0 || node?.["x-kubernetes-embedded-resource"] === true;
    for (const [key, member] of Object.entries(value)) {
      if (member === undefined || (isResource && RESOURCE_FIELDS.includes(key))) continue;
      const child = childOf(node, key);
      if (child !== undefined || node?.additionalProperties === true) descend(key, member, child, false);
      else if (!keepUnknown) {
        pruned.push({ path: [...path, key], value: member });
        delete value[key];
      }
    }
  };
  visit(object, schema, schema[PRESERVE] === true);
  return pruned;
}

/** In place. A null that the schema doesn't allow counts as absent, except in a list. */
export function fillDefaults(value: Json | undefined, schema: Schema): void {
  if (Array.isArray(value) && schema.items) {
    const items = schema.items;
    for (const i of value.keys()) {
      if (value[i] === null && !items.nullable && items.default !== undefined) value[i] = clone(items.default);
      fillDefaults(value[i], items);
    }
  }
  if (!isObject(value)) return;
  for (const [key, child] of defaultedFields(schema)) {
    if (own(value, key) === undefined) setOwn(value, key, clone(child.default));
  }
  for (const key of Object.keys(value)) {
    const child = childOf(schema, key);
    if (child === undefined) continue;
    if (value[key] === null && !child.nullable) {
      if (child.default === undefined) delete value[key];
      else setOwn(value, key, clone(child.default));
    }
    fillDefaults(own(value, key), child);
  }
}

const defaultedBySchema = new WeakMap<Schema, [string, Schema][]>();

function defaultedFields(schema: Schema): [string, Schema][] {
  let fields = defaultedBySchema.get(schema);
  if (fields === undefined) {
    fields = Object.entries(schema.properties ?? {}).filter(([, child]) => (child.default ?? null) !== null);
    defaultedBySchema.set(schema, fields);
  }
  return fields;
}

/** The value that a field has when nobody sets it. */
export function defaultValue(schema: Schema | undefined): Json | undefined {
  if (schema?.default === undefined) return undefined;
  const value = clone(schema.default);
  fillDefaults(value, schema);
  return value;
}
