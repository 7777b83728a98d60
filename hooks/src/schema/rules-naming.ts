import type { Schema } from "../model/crd.js";
import { canonical } from "../model/json.js";
import type { Pattern } from "../model/path.js";
import { withoutZeros } from "./normalise.js";
import { celName } from "./validate/cel/values.js";
import { UNIONS } from "./walk.js";

/** The node without the CEL rules and unions that may depend on these paths under it. In doubt, a rule goes. */
export function withoutRulesNaming(node: Schema, paths: readonly Pattern[]): Schema {
  if (paths.length === 0) return node;
  const fieldsByPath = paths.map((path) => path.filter((segment) => typeof segment === "string"));
  const namedIn = (text: string, spelling: (field: string) => string | undefined): boolean =>
    fieldsByPath.some(
      ([first]) => first === undefined || text.includes(spelling(first) ?? first) || text.includes(first),
    );
  const rules = node["x-kubernetes-validations"]?.filter(
    ({ rule, messageExpression, fieldPath }) => !namedIn(`${rule} ${messageExpression} ${fieldPath}`, celName),
  );
  const kept: Schema = { ...node, "x-kubernetes-validations": rules };
  for (const union of UNIONS) {
    if (node[union] && namedIn(canonical(node[union]), canonical)) delete kept[union];
  }
  return withoutZeros(kept);
}
