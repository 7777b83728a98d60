import type { Schema } from "../model/crd.js";
import { clone, isObject, type Json } from "../model/json.js";
import { expand, valueAt, type Pattern } from "../model/path.js";
import { withChild } from "./edit.js";
import { withoutZeros } from "./normalise.js";
import { withoutRulesNaming } from "./rules-naming.js";
import { withSoundListType } from "./shape.js";
import { childOf } from "./walk.js";

/**
 * Lets a migration write at a path. Rules above it were written for one shape and may forbid two, or any change.
 * An end of a move is also neither required nor defaulted: a default there would look like a second value.
 */
export function makeRoom(schema: Schema, path: Pattern, isMoveEnd: boolean): Schema {
  const [segment, ...rest] = path;
  const mutable = schema["x-kubernetes-validations"]?.filter(({ rule }) => !rule.includes("oldSelf"));
  let node: Schema = { ...schema, "x-kubernetes-validations": mutable };
  if (isMoveEnd) node.default = defaultWithout(schema.default, path);
  if (segment === undefined) return withoutZeros(node);

  const child = childOf(schema, segment);
  if (child === undefined) return schema;
  const roomy = makeRoom(child, rest, isMoveEnd);
  node = withoutRulesNaming(withChild(node, segment, roomy), [path]);
  if (isMoveEnd) {
    node.maxProperties = undefined;
    if (roomy.default === undefined) node.required = node.required?.filter((name) => name !== segment);
  }
  return withSoundListType(withoutZeros(node));
}

function defaultWithout(value: Json | undefined, path: Pattern): Json | undefined {
  if (path.length === 0 || value === undefined) return undefined;
  const copy = clone(value);
  for (const found of expand(value, path)) {
    const parent = valueAt(copy, found.slice(0, -1));
    if (!isObject(parent)) return undefined;
    delete parent[found.at(-1) as string];
  }
  return copy;
}
