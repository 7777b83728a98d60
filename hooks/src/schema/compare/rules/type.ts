import type { Schema } from "../../../model/crd.js";
import { breaking, safe, type Pair, type SchemaRule } from "../change.js";

export function typeOf(node: Schema): string {
  return node["x-kubernetes-int-or-string"] ? "int-or-string" : node.type || "any";
}

/** Whether every value of the old type is one of the new. If not, nothing else about the node is compared. */
export function keepsType({ before, after }: Pair<Schema>): boolean {
  const [was, is] = [typeOf(before), typeOf(after)];
  if (is === "int-or-string" && (was === "integer" || was === "string")) return true;
  return was === is || is === "any" || (was === "integer" && is === "number");
}

export const type: SchemaRule = {
  keywords: ["type", "x-kubernetes-int-or-string"],
  compare(nodes) {
    const [was, is] = [typeOf(nodes.before), typeOf(nodes.after)];
    if (was === is) return [];
    if (keepsType(nodes)) return [safe("field-retyped", `widens from ${was} to ${is}`)];
    const remedy = "Add a field of the new type under another name, or convert the values with a migration.";
    return [breaking("field-retyped", `changes from ${was} to ${is}`, { remedy })];
  },
};
