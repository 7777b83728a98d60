import type { SchemaObject } from "ajv";

// The pieces that the validators' schemas are written with.

export const STRING = { type: "string" };

export const list = (items: SchemaObject = {}): SchemaObject => ({ type: "array", items });

/** Properties that share one schema. `names` is separated by spaces. */
export function each(schema: SchemaObject, names: string): Record<string, SchemaObject> {
  return Object.fromEntries(names.split(" ").map((name) => [name, schema]));
}
