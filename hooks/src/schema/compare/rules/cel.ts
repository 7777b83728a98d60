import type { CelRule, Schema } from "../../../model/crd.js";
import { breaking, safe, type SchemaRule } from "../change.js";
import { without } from "../pairs.js";

const STRING_OR_SPACE = /("""[^]*?"""|'''[^]*?'''|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|\s+/g;

/** A rule's layout and message are no part of it. */
export function meaningOf({ rule, optionalOldSelf }: CelRule): string {
  return `${!optionalOldSelf} ${rule.replace(STRING_OR_SPACE, "$1")}`;
}

const rulesOf = (node: Schema): string[] => (node["x-kubernetes-validations"] ?? []).map(meaningOf);

/** An upgrade takes any new rule for a stricter one. `diff` looks closer, in changed-rules.ts. */
export const cel: SchemaRule = {
  keywords: ["x-kubernetes-validations"],
  compare({ before, after }) {
    const [was, is] = [rulesOf(before), rulesOf(after)];
    if (without(is, was).length > 0) return [breaking("cel-changed", "has a new rule")];
    return without(was, is).length > 0 ? [safe("cel-changed", "loses a rule")] : [];
  },
};
