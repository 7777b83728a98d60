import type { Schema } from "../model/crd.js";
import { own } from "../model/json.js";
import type { Pattern } from "../model/path.js";
import { withChild } from "./edit.js";
import { looser, mergeSchemas } from "./merge.js";
import { withoutRulesNaming } from "./rules-naming.js";
import { opaque, sameShape, withSoundListType } from "./shape.js";
import { childOf, childrenOf, PRESERVE } from "./walk.js";

/** The shipped schema, changed only as far as it takes to keep and accept what `live` does at one path. */
export function retain(shipped: Schema, live: Schema | undefined, path: Pattern): Schema {
  const [segment, ...rest] = path;
  if (segment === undefined) return mergeField(shipped, live);
  const liveChild = childOf(live, segment);
  const shippedChild = childOf(shipped, segment);
  if (shippedChild === undefined) {
    if (shipped.type !== "object" || typeof segment !== "string") return opaque(shipped.nullable);
    const field = own(live?.properties, segment);
    // A default would count against the limit in every object.
    const limit = field?.default === undefined ? looser(shipped.maxProperties, live?.maxProperties, true) : undefined;
    const roomy = { ...shipped, maxProperties: limit };
    return field ? withChild(roomy, segment, field) : { ...roomy, [PRESERVE]: true };
  }
  const child = retain(shippedChild, liveChild, rest);
  const parent = withChild(shipped, segment, child);
  // Rules that name the path no longer compile if it lost its type, and may reject the values kept there.
  return withSoundListType(addsOnly(shipped, path) ? parent : withoutRulesNaming(parent, [path]));
}

/** The shipped schema with every field that it lacks and `other` has. Its own constraints stay. */
export function withFieldsOf(schema: Schema, other: Schema): Schema {
  if (!sameShape(schema, other)) return schema;
  return childrenOf(other).reduce((node, [segment, otherChild]) => {
    const child = childOf(schema, segment);
    if (child) return withChild(node, segment, withFieldsOf(child, otherChild));
    return typeof segment === "string" && (!schema[PRESERVE] || schema.properties)
      ? withChild(node, segment, otherChild)
      : node;
  }, schema);
}

function mergeField(shipped: Schema, live: Schema | undefined): Schema {
  if (live === undefined) return opaque(shipped.nullable);
  const wrap = (node: Schema): Schema => ({ type: "object", properties: { field: node } });
  return mergeSchemas(wrap(live), wrap(shipped)).properties?.field ?? shipped;
}

function addsOnly(shipped: Schema, path: Pattern): boolean {
  let node = shipped;
  for (const segment of path) {
    const child = childOf(node, segment);
    if (child === undefined) return node.type === "object" && typeof segment === "string";
    node = child;
  }
  return false;
}
