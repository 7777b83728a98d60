import type { Schema } from "../model/crd.js";
import { own } from "../model/json.js";
import { EACH, type Pattern } from "../model/path.js";

export const PRESERVE = "x-kubernetes-preserve-unknown-fields";
export const UNIONS = ["allOf", "anyOf", "oneOf", "not"] as const;
/** The API server keeps these at the root and in an embedded resource, whatever the schema says. */
export const RESOURCE_FIELDS: readonly string[] = ["apiVersion", "kind", "metadata"];

export function mapValues(schema: Schema): Schema | undefined {
  return typeof schema.additionalProperties === "object" ? schema.additionalProperties : undefined;
}

export function keepsAnyField(node: Schema): boolean {
  return node[PRESERVE] === true || node.additionalProperties === true;
}

export function childOf(schema: Schema | undefined, segment: Pattern[number]): Schema | undefined {
  if (schema === undefined) return undefined;
  if (typeof segment === "string") return own(schema.properties, segment) ?? mapValues(schema);
  return segment === EACH ? (schema.items ?? mapValues(schema)) : schema.items;
}

export function nodeAt(schema: Schema | undefined, path: Pattern): Schema | undefined {
  return path.reduce(childOf, schema);
}

/** Whether the schema names this field, and doesn't only have room for it in a map. */
export function declares(schema: Schema, path: Pattern): boolean {
  const name = path.at(-1);
  return (
    typeof name === "string" && path[0] !== "metadata" && !!own(nodeAt(schema, path.slice(0, -1))?.properties, name)
  );
}

/** How many of a path's segments the schema has a node for. */
export function knownDepth(schema: Schema, path: Pattern): number {
  return path.findLastIndex((_, i) => nodeAt(schema, path.slice(0, i + 1))) + 1;
}

/** Whether an operator with this schema may read a path. Beside the fields that an object declares, unknown ones only survive. */
export function isInShape(schema: Schema, path: Pattern): boolean {
  const known = path.slice(0, knownDepth(schema, path));
  const isStray = known.length < path.length && path[0] !== "metadata" && !!nodeAt(schema, known)?.properties;
  return hasPlace(schema, path) && !isStray;
}

/** Whether a field comes with the newer of two schemas. One that both only keep as unknown does if a value `isMovedTo` it. */
export function comesWith(newer: Schema, older: Schema, path: Pattern, isMovedTo = false): boolean {
  if (isMovedTo && path[0] !== "metadata" && !nodeAt(newer, path) && !nodeAt(older, path)) return true;
  return !(nodeAt(newer, path) ? isInShape : hasPlace)(older, path);
}

/** Whether a value at this path survives pruning. */
export function hasPlace(schema: Schema, path: Pattern): boolean {
  let node = schema;
  for (const [depth, segment] of path.entries()) {
    const isResource = depth === 0 || node["x-kubernetes-embedded-resource"];
    if (isResource && RESOURCE_FIELDS.includes(segment as string)) return true;
    const child = childOf(node, segment);
    if (child === undefined) return keepsAnyField(node);
    node = child;
  }
  return true;
}

export function childrenOf(schema: Schema): [Pattern[number], Schema][] {
  const each = schema.items ?? mapValues(schema);
  const fields: [Pattern[number], Schema][] = Object.entries(schema.properties ?? {});
  return each ? [...fields, [EACH, each]] : fields;
}

/** Visits every node, parents first. */
export function walk(schema: Schema, visit: (node: Schema, path: Pattern) => void, path: Pattern = []): void {
  visit(schema, path);
  for (const [segment, child] of childrenOf(schema)) walk(child, visit, [...path, segment]);
}
