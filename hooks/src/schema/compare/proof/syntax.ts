import type { ASTNode, Environment } from "@marcbachmann/cel-js";
import { markOptionalEntries } from "../../validate/cel/optional-entries.js";
import { createEnvironment, isNode } from "../../validate/cel/program.js";

export type Literal = string | number | boolean;

const trees = new Map<string, ASTNode | undefined>();
let environment: Environment | undefined;

/** Undefined for an expression that can't be parsed. */
export function treeOf(text: string): ASTNode | undefined {
  if (!trees.has(text)) {
    try {
      trees.set(text, (environment ??= createEnvironment([])).parse(markOptionalEntries(text)).ast);
    } catch {
      trees.set(text, undefined);
    }
  }
  return trees.get(text);
}

export function literalOf(node: ASTNode): Literal | undefined {
  if (node.op === "-_") {
    const operand = literalOf(node.args);
    return typeof operand === "number" ? -operand : undefined;
  }
  if (node.op !== "value") return undefined;
  const value: unknown = typeof node.args === "bigint" ? Number(node.args) : node.args;
  return typeof value === "string" || typeof value === "number" || typeof value === "boolean" ? value : undefined;
}

/** Every string, number and boolean that an expression spells out. */
export function literalsIn(text: string): Literal[] {
  const within = (part: unknown): Literal[] => {
    if (Array.isArray(part)) return part.flatMap(within);
    if (!isNode(part)) return [];
    const literal = literalOf(part);
    return literal === undefined ? within(part.args) : [literal];
  };
  return within(treeOf(text));
}
