import { Environment, type ASTNode } from "@marcbachmann/cel-js";
import { Unsupported } from "../regex.js";
import { EXHAUSTED, isExhausted } from "./budget.js";
import { FUNCTIONS } from "./functions.js";
import { markOptionalEntries } from "./optional-entries.js";
import { CALL, mentions, translate } from "./translate.js";
import { Opaque, RuleError } from "./values.js";

export type Outcome = { value: unknown } | { error: string } | { unsupported: string };

export interface Program {
  usesOldSelf: boolean;
  run(variables: { self: unknown; oldSelf: unknown }): Outcome;
}

/** The CEL library's errors that come from the data, as they would in the API server, and not from a gap in it. */
const DATA_ERROR = /^(?:no_such_key|index_out_of|division_by|modulo_by|numeric_overflow|optional_value|\w+_conversion)/;
const MAX_ARGUMENTS = 4;

const programs = new Map<string, Program>();
let environment: Environment | undefined;
/** `||`, `&&` and loops report one of several errors, which need not be the one that says "unknown". */
let gap: Unsupported | undefined;

export function compileProgram(expression: string): Program {
  let program = programs.get(expression);
  if (program === undefined) programs.set(expression, (program = compile(expression)));
  return program;
}

function compile(expression: string): Program {
  environment ??= createEnvironment(["self", "oldSelf"]);
  try {
    const { ast, evaluate } = compileIn(environment, expression);
    return { usesOldSelf: mentions(ast, "oldSelf"), run: (variables) => outcomeOf(() => evaluate(variables)) };
  } catch (error) {
    const outcome = { unsupported: summary(error) };
    return { usesOldSelf: /\boldSelf\b/.test(expression), run: () => outcome };
  }
}

export interface Compiled {
  ast: ASTNode;
  /** `dyn` where only a run can tell. */
  type: string;
  evaluate: (variables: Record<string, unknown>) => unknown;
}

/** Throws on an expression that can't be parsed, or that names something unknown. */
export function compileIn(within: Environment, expression: string): Compiled {
  const { ast } = within.parse(markOptionalEntries(expression));
  const evaluate = within.parse(translate(ast));
  const { error, type = "dyn" } = evaluate.check();
  if (error) throw error;
  return { ast, type, evaluate };
}

export function outcomeOf(evaluate: () => unknown): Outcome {
  gap = undefined;
  try {
    return { value: evaluate() };
  } catch (error) {
    const unknown = isExhausted() ? EXHAUSTED : gap;
    if (unknown) return { unsupported: unknown.message };
    const isOfData = error instanceof RuleError || DATA_ERROR.test((error as { code?: string }).code ?? "");
    return isOfData ? { error: summary(error) } : { unsupported: summary(error) };
  }
}

export function summary(error: unknown): string {
  return (error instanceof Error ? error.message : String(error)).split("\n", 1).join("").slice(0, 200);
}

export function createEnvironment(variables: string[]): Environment {
  const created = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false }).registerType(
    "Opaque",
    Opaque,
  );
  for (const name of variables) created.registerVariable(name, "dyn");
  for (let count = 0; count <= MAX_ARGUMENTS; count++) {
    created.registerFunction(`${CALL}(string${", dyn".repeat(count)}): dyn`, callBack, { async: false });
  }
  return created;
}

function callBack(name: string, ...args: unknown[]): unknown {
  try {
    return FUNCTIONS[name]?.(...args);
  } catch (error) {
    if (error instanceof Unsupported) gap = error;
    throw error;
  }
}

export function isNode(value: unknown): value is ASTNode {
  return typeof value === "object" && value !== null && "op" in value && "args" in value;
}
