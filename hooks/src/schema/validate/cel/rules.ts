import { Optional } from "@marcbachmann/cel-js";
import type { CelRule, Schema } from "../../../model/crd.js";
import { truncated } from "../../../model/finding.js";
import { hideIn } from "../../../model/hidden.js";
import type { Json } from "../../../model/json.js";
import { parsePattern, type Path } from "../../../model/path.js";
import type { Verdict } from "../../../model/violation.js";
import { resetBudget } from "./budget.js";
import { compileProgram } from "./program.js";
import { Typing } from "./values.js";

/** The API server runs no rule on an object that breaks one of these. */
const BLOCKING = ["type", "required", "enum", "format", "maxLength", "maxItems", "maxProperties"];

/** Runs the CEL rules of one object, and adds what it finds to the verdict of the other keywords. */
export class RuleRunner {
  private readonly typing: Typing;
  private readonly isMalformed: boolean;

  constructor(
    private readonly as: "stored" | "new",
    root: Schema,
    private readonly verdict: Verdict,
  ) {
    this.typing = new Typing(root);
    this.isMalformed = verdict.violations.some(({ keyword }) => BLOCKING.includes(keyword));
    resetBudget();
  }

  run(value: Json, node: Schema, path: Path): void {
    const self = this.typing.convert(value, node);
    for (const rule of node["x-kubernetes-validations"] ?? []) {
      const program = compileProgram(rule.rule);
      if (program.usesOldSelf && this.as === "new" && !rule.optionalOldSelf) continue;
      const old = this.as === "stored" ? self : undefined;
      const variables = { self, oldSelf: rule.optionalOldSelf ? Optional.of(old) : (old ?? null) };
      const outcome = program.run(variables);
      if ("value" in outcome && outcome.value === true) continue;
      const found = { path, keyword: "cel", rule: `cel: ${rule.rule.trim()}` };
      if ("value" in outcome) {
        this.verdict.violations.push({
          ...found,
          path: [...path, ...fieldPath(rule)],
          message: messageOf(rule, variables, value),
        });
      } else if (this.isMalformed) {
        // A rule may rely on the other keywords. Its error says nothing that the verdict does not say already.
      } else if ("error" in outcome) {
        this.verdict.violations.push({
          ...found,
          message: `the rule ${brief(rule.rule)} ends in an error: ${hideIn(outcome.error, value)}`,
        });
      } else {
        this.verdict.unchecked.push({
          ...found,
          message: `the rule ${brief(rule.rule)} was not evaluated: ${hideIn(outcome.unsupported, value)}`,
        });
      }
    }
  }
}

function messageOf(rule: CelRule, variables: { self: unknown; oldSelf: unknown }, value: Json): string {
  const computed = rule.messageExpression ? compileProgram(rule.messageExpression).run(variables) : {};
  const text = "value" in computed && typeof computed.value === "string" ? hideIn(computed.value, value) : "";
  return brief(text.trim() || rule.message || `fails the rule ${rule.rule}`, 300);
}

function fieldPath({ fieldPath: path = "" }: CelRule): Path {
  try {
    return parsePattern(path.replace(/^\./, "")).filter((segment) => typeof segment === "string");
  } catch {
    return [];
  }
}

function brief(text: string, limit = 120): string {
  const line = text.trim().replace(/\s+/g, " ");
  return truncated(line, limit);
}
