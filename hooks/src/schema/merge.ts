import type { Schema } from "../model/crd.js";
import { equal, own, setOwn } from "../model/json.js";
import { EACH, type Pattern } from "../model/path.js";
import { withoutZeros } from "./normalise.js";
import { withoutRulesNaming } from "./rules-naming.js";
import { hasSameConstraints, isPlainlySame, opaque, sameShape, withSoundListType } from "./shape.js";
import { keepsAnyField, mapValues, PRESERVE, RESOURCE_FIELDS, UNIONS } from "./walk.js";

interface Merged {
  node: Schema;
  /** Paths under the node whose type or default is not what one side's rules were written for. */
  disturbed: Pattern[];
}

const SHARED_ONLY = ["pattern", "format", "multipleOf", "uniqueItems", ...UNIONS] as const;
const LOWER_BOUNDS = ["minLength", "minItems", "minProperties"] as const;
const UPPER_BOUNDS = ["maxLength", "maxItems", "maxProperties"] as const;
/** Changing these changes what stored objects and their field owners mean, so the old side decides. */
const FROM_OLD = ["default", "x-kubernetes-list-type", "x-kubernetes-list-map-keys", "x-kubernetes-map-type"] as const;

/** A schema that accepts and keeps whatever either of two normalised schemas does. Its prose is the new one's. */
export function mergeSchemas(old: Schema, next: Schema): Schema {
  const known = merges.get(old) ?? new WeakMap<Schema, Schema>();
  const merged = known.get(next) ?? mergeNodes(old, next, true).node;
  merges.set(old, known.set(next, merged));
  return merged;
}
const merges = new WeakMap<Schema, WeakMap<Schema, Schema>>();

/** Whether going from `old` to `next` can reject or lose anything, or changes a default. */
export function takesAway(old: Schema, next: Schema): boolean {
  return !equal(old, next) && !equal(mergeSchemas(old, next), next);
}

function mergeNodes(old: Schema, next: Schema, isRoot = false): Merged {
  if (isPlainlySame(old, next)) return { node: next, disturbed: [] };
  if (!isRoot && !sameShape(old, next)) return { node: opaque(old.nullable || next.nullable), disturbed: [[]] };
  const disturbed: Pattern[] = [];
  const child = (segment: Pattern[number], merged: Merged): Schema => {
    for (const path of merged.disturbed) disturbed.push([segment, ...path]);
    return merged.node;
  };
  const either = (a: Schema | undefined, b: Schema | undefined): Schema | undefined =>
    a && b ? child(EACH, mergeNodes(a, b)) : (b ?? a);

  const node: Schema = hasSameConstraints(old, next) ? { ...next } : { ...next, ...looserConstraints(old, next) };
  node.items = either(old.items, next.items);
  node.additionalProperties = either(mapValues(old), mapValues(next)) ?? sharedFlag(old, next);
  for (const name of new Set([...Object.keys(next.properties ?? {}), ...Object.keys(old.properties ?? {})])) {
    if (node.properties === next.properties) node.properties = {};
    const isResource = isRoot || next["x-kubernetes-embedded-resource"] === true;
    const merged = mergeField(old, next, name, isResource && RESOURCE_FIELDS.includes(name));
    setOwn((node.properties ??= {}), name, child(name, merged));
  }
  node.required = sharedRequired(old, next, node);
  if (addsDefaultedField(old, node) || addsDefaultedField(next, node)) node.maxProperties = undefined;

  const sound = withSoundListType(withoutRulesNaming(withoutZeros(node), disturbed));
  return { node: sound, disturbed: equal(old.default, next.default) ? disturbed : [...disturbed, []] };
}

function mergeField(oldParent: Schema, nextParent: Schema, name: string, isResourceField: boolean): Merged {
  const old = own(oldParent.properties, name);
  const next = own(nextParent.properties, name);
  if (old && next && (!isResourceField || sameShape(old, next))) {
    const { node, disturbed } = mergeNodes(old, next);
    // A server-side apply may send null for a field that has a default, and this has the old side's lack of one.
    const takesNull = next.default !== undefined && old.default === undefined && !oldParent.required?.includes(name);
    return { node: takesNull && node.type ? { ...node, nullable: true } : node, disturbed };
  }
  const only = next ?? old ?? {};
  // The server keeps these on the side that doesn't list them, and insists on their types.
  if (isResourceField) return { node: withoutZeros({ type: only.type, description: only.description }), disturbed: [] };
  const other = next ? oldParent : nextParent;
  return keepsAnyField(other) ? { node: opaque(true), disturbed: [[]] } : { node: only, disturbed: [] };
}

function looserConstraints(old: Schema, next: Schema): Schema {
  const node: Record<string, unknown> = {
    nullable: old.nullable || next.nullable,
    [PRESERVE]: old[PRESERVE] || next[PRESERVE],
    enum: old.enum && next.enum && [...next.enum, ...old.enum.filter((a) => !next.enum?.some((b) => equal(a, b)))],
    "x-kubernetes-validations": next["x-kubernetes-validations"]?.filter((a) =>
      old["x-kubernetes-validations"]?.some((b) => a.rule === b.rule && a.optionalOldSelf === b.optionalOldSelf),
    ),
    ...looserLimit(old, next, "minimum", "exclusiveMinimum"),
    ...looserLimit(old, next, "maximum", "exclusiveMaximum"),
  };
  for (const key of FROM_OLD) node[key] = old[key];
  for (const key of SHARED_ONLY) node[key] = equal(old[key], next[key]) ? next[key] : undefined;
  for (const key of LOWER_BOUNDS) node[key] = looser(old[key], next[key], false);
  for (const key of UPPER_BOUNDS) node[key] = looser(old[key], next[key], true);
  return node;
}

type Bound = number | bigint | undefined;

/** No bound is the loosest of all. */
export function looser(a: Bound, b: Bound, upper: boolean): Bound {
  if (a === undefined || b === undefined) return undefined;
  return a > b === upper ? a : b;
}

function looserLimit(
  old: Schema,
  next: Schema,
  limit: "minimum" | "maximum",
  exclusive: "exclusiveMinimum" | "exclusiveMaximum",
): Schema {
  const value = looser(old[limit], next[limit], limit === "maximum");
  const sides = [old, next].filter((side) => side[limit] === value);
  return { [limit]: value, [exclusive]: value !== undefined && sides.every((side) => side[exclusive]) };
}

function sharedFlag(old: Schema, next: Schema): boolean | undefined {
  return old.additionalProperties === next.additionalProperties ? (next.additionalProperties as boolean) : undefined;
}

/** A side that has a default for a field doesn't make its clients send it. */
function sharedRequired(old: Schema, next: Schema, merged: Schema): string[] | undefined {
  const hasDefault = (parent: Schema, name: string): boolean => own(parent.properties, name)?.default !== undefined;
  return next.required?.filter(
    (name) =>
      old.required?.includes(name) && (hasDefault(merged, name) || !(hasDefault(old, name) || hasDefault(next, name))),
  );
}

function addsDefaultedField(side: Schema, merged: Schema): boolean {
  return Object.entries(merged.properties ?? {}).some(
    ([name, field]) => field.default !== undefined && own(side.properties, name)?.default === undefined,
  );
}
