import type { Schema } from "../../model/crd.js";
import type { Json } from "../../model/json.js";
import { expand, valueAt, type Pattern } from "../../model/path.js";
import { defaultValue } from "../../schema/coerce.js";
import { withNode } from "../../schema/edit.js";
import { fieldsOnlyIn } from "../../schema/lost-fields.js";
import { keepsAnyField, mapValues, nodeAt } from "../../schema/walk.js";
import { FENCE } from "./fences.js";

export const SEAL = `${FENCE}an upgrade is removing this field, or changing its type`;

/**
 * The schema, taking nothing new that `final` would prune, so that a last look at the objects is the last. An enum works
 * on every server, on a create, in any list and on an untyped field. The server's refusal quotes it, and so says why.
 */
export function sealed(schema: Schema, final: Schema): Schema {
  return fieldsOnlyIn(schema, final, true).reduce((wider, path) => {
    const next = nodeAt(final, path);
    const allowed: Schema = { enum: [SEAL, ...defaultsAt(schema, path)] };
    if (next && (nodeAt(schema, path)?.type || keepsAnyField(next) || mapValues(next))) return wider;
    // Of a field that changes its type, only an object's own fields are pruned.
    const shapes = Object.keys(next?.properties ?? {}).map((name) => ({ required: [name] }));
    const seal = next ? { anyOf: [allowed, { maxProperties: 0 }, ...shapes] } : allowed;
    return withNode(wider, path, (node) => ({ ...node, allOf: [...(node.allOf ?? []), seal] }));
  }, schema);
}

export function isSeal(node: Schema): boolean {
  return (node.anyOf?.[0] ?? node).enum?.[0] === SEAL;
}

/** The server puts these there itself. */
function defaultsAt(schema: Schema, path: Pattern): Json[] {
  return path.flatMap((_, i) => {
    const node = nodeAt(schema, path.slice(0, i + 1));
    return [node?.default, defaultValue(node)].flatMap((value) =>
      expand(value, path.slice(i + 1)).map((at) => valueAt(value, at) ?? null),
    );
  });
}
