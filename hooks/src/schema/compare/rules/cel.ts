import type { Schema } from "../../../model/crd.js";
import { truncated } from "../../../model/finding.js";
import { breaking, safe, type SchemaRule } from "../change.js";

const STRING_OR_SPACE = /("""[^]*?"""|'''[^]*?'''|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|\s+/g;

/** By their meaning, of which a rule's layout and message are no part. */
function rulesOf(node: Schema): Map<string, string> {
  return new Map(
    (node["x-kubernetes-validations"] ?? []).map(({ rule, optionalOldSelf }) => {
      const line = rule.trim().replace(/\s+/g, " ");
      const key = `${!optionalOldSelf} ${rule.replace(STRING_OR_SPACE, "$1")}`;
      return [key, truncated(line, 120)];
    }),
  );
}

const REMEDY = "`crdlift plan` tells whether the objects of a cluster pass it.";

export const cel: SchemaRule = {
  keywords: ["x-kubernetes-validations"],
  compare({ before, after }) {
    const [was, is] = [rulesOf(before), rulesOf(after)];
    return [
      ...[...is].flatMap(([key, rule]) =>
        was.has(key) ? [] : breaking("cel-changed", `new rule: ${rule}`, { remedy: REMEDY }),
      ),
      ...[...was].flatMap(([key, rule]) => (is.has(key) ? [] : safe("cel-changed", `rule removed: ${rule}`))),
    ];
  },
};
