import type { Schema } from "../model/crd.js";
import type { Pattern } from "../model/path.js";
import { withChild, withNode, withoutProse } from "./edit.js";
import { fieldsOnlyIn } from "./lost-fields.js";
import { withoutZeros } from "./normalise.js";
import { retain } from "./retain.js";
import { withSoundListType } from "./shape.js";
import { childOf, childrenOf, nodeAt } from "./walk.js";

const SCALARS: unknown[] = ["string", "integer", "number", "boolean"];

/** With no webhook, a write through one version prunes what it lacks. This is that version, with room for another's fields. */
export function sharing(own: Schema, other: Schema, withDefaults = false): Schema {
  // A scalar is never pruned, whatever the type should be.
  const isPruned = (path: Pattern): boolean => {
    const node = nodeAt(other, path);
    return !nodeAt(own, path) || !(SCALARS.includes(node?.type) || node?.["x-kubernetes-int-or-string"]);
  };
  const borrowed = (node: Schema): Schema =>
    withDefaults ? node : withoutZeros({ ...withoutProse(node), default: undefined });
  return fieldsOnlyIn(other, own, true)
    .filter(isPruned)
    .reduce((schema, path) => retain(schema, withNode(other, path, borrowed), path), own);
}

/** The schema, requiring no field that the other doesn't. */
export function withRequiredOf(schema: Schema, other: Schema): Schema {
  if (schema === other) return schema;
  const required = schema.required?.filter((name) => other.required?.includes(name));
  const node = childrenOf(schema).reduce<Schema>(
    (parent, [segment, child]) => withChild(parent, segment, withRequiredOf(child, childOf(other, segment) ?? child)),
    withoutZeros({ ...schema, required }),
  );
  return withSoundListType(node);
}
