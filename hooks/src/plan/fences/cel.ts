import type { Schema } from "../../model/crd.js";
import { own } from "../../model/json.js";
import { EACH, type Pattern } from "../../model/path.js";
import { celName } from "../../schema/validate/cel/values.js";
import { mapValues } from "../../schema/walk.js";

// The pieces that fences' rules are written with.

/** A value as a rule names it, and what must hold for it to be there. */
export interface Term {
  text: string;
  node: Schema;
  guards: string[];
}

/** The server refuses a loop over a list with no `maxItems`, for its cost. So a rule looks at this many items of one. */
export function itemsSeen(pattern: Pattern): number {
  return [0, 100, 20][pattern.filter((key) => key === EACH).length] ?? 8;
}

/** Whether a rule can name a path: it sees nothing inside an untyped field, and no label or annotation. */
export function isVisible(schema: Schema, pattern: Pattern): boolean {
  const concrete = pattern.map((key) => (key === EACH ? 0 : key));
  return pattern[0] !== "metadata" && reach({ text: "self", node: schema, guards: [] }, concrete) !== undefined;
}

export function reach(from: Term, path: Pattern): Term | undefined {
  return path.reduce<Term | undefined>((term, key) => term && child(term, key as string | number), from);
}

function child({ text, node, guards }: Term, key: string | number): Term | undefined {
  const field = typeof key === "string" ? own(node.properties, key) : undefined;
  const name = field && celName(String(key));
  const next = field ?? (typeof key === "number" ? (node.items ?? mapValues(node)) : mapValues(node));
  if (!next || !node.type || (field && !name)) return undefined;
  // The compiler doesn't know an untyped field, but through dyn() a rule can test for one, and compare it with its like.
  const selected = `${isTyped(next) ? text : `dyn(${text})`}.${name}`;
  if (name) return { text: selected, node: next, guards: [...guards, `has(${selected})`] };
  const literal = JSON.stringify(key);
  return {
    text: `${text}[${literal}]`,
    node: next,
    guards: [...guards, node.items ? `size(${text}) > ${key}` : `${literal} in ${text}`],
  };
}

export function isTyped(node: Schema): boolean {
  const each = node.items ?? mapValues(node);
  return (node.type !== undefined || !!node["x-kubernetes-int-or-string"]) && (!each || isTyped(each));
}

/** Whether a test holds of some value that a pattern stands for; with no test, whether there is one. */
export function some(from: Term, pattern: Pattern, test?: (term: Term) => string, seen = itemsSeen(pattern)): string {
  const depth = pattern.indexOf(EACH);
  const term = reach(from, depth < 0 ? pattern : pattern.slice(0, depth));
  if (term === undefined) return "false";
  if (depth < 0) return all(...term.guards, test?.({ ...term, guards: [] }));
  const { text, node } = term;
  const index = `${text.includes("oldSelf") ? "o" : "i"}${pattern.length - depth}`;
  const item = { text: `${text}[${index}]`, node: node.items ?? mapValues(node) ?? {}, guards: [] };
  const inner = some(item, pattern.slice(depth + 1), test, seen);
  const indexes = `[${Array.from({ length: seen }, (_, i) => i).join()}]`;
  return all(
    ...term.guards,
    node.items
      ? `${indexes}.exists(${index}, ${index} < size(${text}) && ${inner})`
      : `${text}.exists(${index}, ${inner})`,
  );
}

/** As lists of one, two values of any size and type cost next to nothing to compare, by the server's estimate. */
export function same(a: Term | undefined, b: Term | undefined): string {
  return a && b && isTyped(a.node) === isTyped(b.node)
    ? all(...a.guards, ...b.guards, `[dyn(${a.text})] == [dyn(${b.text})]`)
    : "false";
}

export function all(...parts: (string | false | undefined)[]): string {
  return parts.includes("false") ? "false" : joined(parts, "&&", "true");
}

export function any(...parts: (string | false | undefined)[]): string {
  return parts.includes("true") ? "true" : joined(parts, "||", "false");
}

export function not(part: string): string {
  return part === "false" ? "true" : part === "true" ? "false" : `!${part}`;
}

function joined(parts: (string | false | undefined)[], operator: string, neutral: string): string {
  const terms = [...new Set(parts)].filter((part) => part && part !== neutral);
  return terms.length === 0 ? neutral : `(${terms.join(` ${operator} `)})`;
}
