import { Optional, type ASTNode, type Environment } from "@marcbachmann/cel-js";
import type { Json } from "../model/json.js";
import type { Pattern } from "../model/path.js";
import { fromCel } from "../schema/validate/cel/documents.js";
import { compileIn, createEnvironment, isNode, outcomeOf, summary } from "../schema/validate/cel/program.js";

const VARIABLES = ["self", "parent", "object"] as const;
export type Variable = (typeof VARIABLES)[number];

/** A migration's CEL expression. */
export interface Expression {
  text: string;
  /** Why it can't be compiled. It then fails on every object. */
  error?: string;
  /** `dyn` where only a run can tell. */
  type: string;
  /** Each use of a variable, with the fields that are selected from it. */
  reads: { variable: Variable; fields: string[] }[];
  mentionsNull: boolean;
  /** No value is `optional.none()`. */
  run(variables: Record<Variable, unknown>): { value?: Json; error?: string };
}

const compiled = new Map<string, Expression>();
let environment: Environment | undefined;

export function compileExpression(text: string): Expression {
  let expression = compiled.get(text);
  if (expression === undefined) compiled.set(text, (expression = compile(text)));
  return expression;
}

export function uses({ reads }: Expression, variable: Variable): boolean {
  return reads.some((read) => read.variable === variable);
}

/** The paths that an expression at `at` reads through `parent` and `object`. */
export function readsOf({ reads }: Expression, at: Pattern): Pattern[] {
  return reads.flatMap(({ variable, fields }) =>
    variable === "self" ? [] : [[...(variable === "parent" ? at.slice(0, -1) : []), ...fields]],
  );
}

function compile(text: string): Expression {
  environment ??= withMixedArithmetic(createEnvironment([...VARIABLES]));
  try {
    const { ast, type, evaluate } = compileIn(environment, text);
    const run: Expression["run"] = (variables) => {
      const outcome = outcomeOf(() => unwrapped(evaluate(variables)));
      if ("value" in outcome) return { value: outcome.value as Json | undefined };
      return { error: "error" in outcome ? outcome.error : outcome.unsupported };
    };
    return { text, type, reads: readsIn(ast), mentionsNull: /\bnull\b/.test(text), run };
  } catch (cause) {
    const error = summary(cause);
    return { text, error, type: "dyn", reads: [], mentionsNull: false, run: () => ({ error }) };
  }
}

function unwrapped(value: unknown): Json | undefined {
  if (!(value instanceof Optional)) return fromCel(value);
  return value.hasValue() ? unwrapped(value.value()) : undefined;
}

/** JSON doesn't say whether 2 is an int or a double, so it goes with either. */
function withMixedArithmetic(within: Environment): Environment {
  const operators: Record<string, (a: number, b: number) => number> = {
    "+": (a, b) => a + b,
    "-": (a, b) => a - b,
    "*": (a, b) => a * b,
    "/": (a, b) => a / b,
  };
  for (const [sign, operate] of Object.entries(operators)) {
    for (const signature of [`int ${sign} double: double`, `double ${sign} int: double`]) {
      within.registerOperator(signature, (a: bigint | number, b: bigint | number) => operate(Number(a), Number(b)));
    }
  }
  return within;
}

function readsIn(node: unknown): Expression["reads"] {
  if (Array.isArray(node)) return node.flatMap(readsIn);
  if (!isNode(node)) return [];
  const read = selection(node);
  return read ? [read] : readsIn(node.args);
}

function selection(node: ASTNode): Expression["reads"][number] | undefined {
  if (node.op === "id") {
    const variable = VARIABLES.find((name) => name === node.args);
    return variable && { variable, fields: [] };
  }
  if (node.op !== "." && node.op !== ".?" && node.op !== "[]" && node.op !== "[?]") return undefined;
  const [operand, key] = node.args;
  const field = typeof key === "string" ? key : key.op === "value" ? key.args : undefined;
  const outer = typeof field === "string" ? selection(operand) : undefined;
  return outer && { ...outer, fields: [...outer.fields, field as string] };
}
