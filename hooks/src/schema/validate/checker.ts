import type { CrdVersion, Schema } from "../../model/crd.js";
import { isObject, type Json } from "../../model/json.js";
import type { Checker, Verdict, Violation } from "../../model/violation.js";
import { childOf } from "../walk.js";
import { RuleRunner } from "./cel/rules.js";
import { duplicates, embeddedResource, scaleViolations } from "./extensions.js";
import { formatNamed } from "./formats.js";
import { compileKeywords, outOfRange, violation, type KeywordCheck } from "./keywords.js";

/**
 * A node is compiled when a value first reaches it: most of a large schema never is. `kubernetes` is the server's minor
 * version. Without it, a rule that only newer servers enforce is reported as unchecked.
 */
export function compileChecker(
  schema: Schema,
  { scale }: CrdVersion["subresources"] = {},
  kubernetes?: number,
): Checker {
  return (object, as) => {
    const inspection = new Inspection(as, kubernetes);
    inspection.visit(object, schema);
    const { verdict, ruled } = inspection;
    if (scale) verdict.violations.push(...scaleViolations(object, scale));
    if (ruled.length === 0) return verdict;
    const runner = new RuleRunner(as, schema, verdict);
    for (const { value, node, path } of ruled) runner.run(value, node, path);
    return verdict;
  };
}

const keywordChecks = new WeakMap<Schema, KeywordCheck>();

/** One walk of a value and its schema. It judges the OpenAPI keywords, and notes where there are CEL rules. */
class Inspection {
  readonly verdict: Verdict = { violations: [], unchecked: [] };
  readonly ruled: { value: Json; node: Schema; path: Violation["path"] }[] = [];

  constructor(
    private readonly as: "stored" | "new",
    private readonly kubernetes: number | undefined,
    private readonly path: (string | number)[] = [],
  ) {}

  private readonly report = (found: Violation, verdict?: "unchecked"): void => {
    const { since } = found;
    const placed = { ...found, path: [...this.path, ...found.path] };
    if (since && this.kubernetes === undefined)
      this.verdict.unchecked.push({
        ...placed,
        message: `${found.message}, which Kubernetes 1.${since} and later refuse`,
      });
    else if ((since ?? 0) <= (this.kubernetes ?? 0)) this.verdict[verdict ?? "violations"].push(placed);
  };

  visit(value: Json, node: Schema): void {
    let check = keywordChecks.get(node);
    if (check === undefined) {
      check = compileKeywords(node);
      keywordChecks.set(node, check);
    }
    // The server lets a list pass for a string that has a format. No client can decode one, so a stored one counts.
    const slipsThrough =
      Array.isArray(value) && node.type === "string" && this.as === "new" && formatNamed(node.format);
    if (!slipsThrough || node.enum) check(value, this.report);
    if (value === null) return;
    const overflow = outOfRange(value, node);
    if (overflow) this.report(overflow);
    if (node["x-kubernetes-validations"]?.length) this.ruled.push({ value, node, path: [...this.path] });
    if (node.allOf ?? node.anyOf ?? node.oneOf ?? node.not) this.junctors(value, node);
    if (Array.isArray(value)) {
      for (const found of duplicates(value, node)) this.report(found);
      for (const [i, item] of value.entries()) this.descend(i, item, node.items);
    } else if (isObject(value)) {
      if (node["x-kubernetes-embedded-resource"]) for (const found of embeddedResource(value)) this.report(found);
      for (const key of Object.keys(value)) this.descend(key, value[key], childOf(node, key));
    }
  }

  private descend(segment: string | number, value: Json | undefined, node: Schema | undefined): void {
    if (value === undefined || node === undefined) return;
    this.path.push(segment);
    this.visit(value, node);
    this.path.pop();
  }

  private junctors(value: Json, node: Schema): void {
    for (const branch of node.allOf ?? []) this.visit(value, branch);
    const expect = (keyword: "anyOf" | "oneOf" | "not", holds: (matches: number) => boolean): void => {
      const verdicts = [node[keyword] ?? []].flat().map((branch) => {
        const trial = new Inspection(this.as, this.kubernetes, this.path);
        trial.visit(value, branch);
        return trial.verdict;
      });
      const passed = verdicts.filter(({ violations }) => violations.length === 0);
      const doubts = passed.flatMap(({ unchecked }) => unchecked);
      if (doubts.length > 0) this.verdict.unchecked.push(...doubts);
      else if (verdicts.length > 0 && !holds(passed.length)) {
        this.report(violation(keyword, node[keyword], describeMatches(keyword, passed.length)));
      }
    };
    expect("anyOf", (matches) => matches > 0);
    expect("oneOf", (matches) => matches === 1);
    expect("not", (matches) => matches === 0);
  }
}

function describeMatches(keyword: string, matches: number): string {
  if (keyword === "not") return "matches the schema under `not`";
  return matches === 0 ? `matches none of the ${keyword} choices` : `matches ${matches} of the oneOf choices, not one`;
}
