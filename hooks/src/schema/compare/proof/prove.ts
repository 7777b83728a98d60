import type { ASTNode } from "@marcbachmann/cel-js";
import { own, type Json } from "../../../model/json.js";
import { formatPath, type Pattern } from "../../../model/path.js";
import { isNode } from "../../validate/cel/program.js";
import { celName } from "../../validate/cel/values.js";
import { nodeAt } from "../../walk.js";
import { presences, valuesOf, type Population } from "./population.js";
import { literalOf, literalsIn, treeOf, type Literal } from "./syntax.js";
import { World } from "./worlds.js";

/** A CEL expression about one object. It is false unless the object has a value at `needs`. */
export interface Claim {
  text: string;
  variables: Record<string, Pattern>;
  needs?: Pattern;
  /** Where later steps take a path that it reads. */
  moved?: (path: Pattern) => Pattern;
}

type Truth = boolean | "error";
type Scope = Pick<Claim, "variables" | "moved">;
type Parsed = Scope & { tree: ASTNode };

/** Stands for the object before an update, which has the same schema and values of its own. */
export const PREVIOUS = "(oldSelf)";
/** The index of the item that a loop is at. No path in a migration has one so high. */
const LOOP_ITEM = 10_000;
const MIRRORED = { "<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!=" } as const;
type Comparison = keyof typeof MIRRORED;

/**
 * Whether some goal is true of every object that has a value at `at`, and of which all that is `given` is true.
 * It follows logic, `has()`, `all()` and comparisons with literals. Any other part is an unknown, equal only to its own copies.
 */
export function isCertain(goals: Claim[], given: Claim[], at: Pattern, population: Population): boolean {
  const literals = [...goals, ...given].flatMap(({ text }) => literalsIn(text));
  const known = new Map(at.map((_, depth) => [`has ${formatPath(at.slice(0, depth + 1))}`, true]));
  const parsed = <T extends Claim>(claims: T[]): (T & Parsed)[] =>
    claims.flatMap((claim) => {
      const tree = treeOf(claim.text);
      return tree ? [{ ...claim, tree }] : [];
    });
  const [wanted, assumed] = [parsed(goals), parsed(given)];
  return World.always(known, (world) => {
    const reading = new Reading(world, population, literals, assumed);
    const holds = (goal: Claim & Parsed): boolean => reading.has(goal.needs ?? []) && reading.isTrue(goal);
    return wanted.some(holds) || !assumed.every((claim) => reading.isTrue(claim));
  });
}

/** Evaluates expressions in one world. */
class Reading {
  constructor(
    private readonly world: World,
    private readonly population: Population,
    private readonly literals: Literal[],
    private readonly assumed: Parsed[],
  ) {}

  isTrue(claim: Parsed): boolean {
    return this.truth(claim.tree, claim) === true;
  }

  has(path: Pattern): boolean {
    return path.every((key, depth) => {
      const here = path.slice(0, depth + 1);
      const options = (): boolean[] => presences(this.population, inSchema(here));
      return key === PREVIOUS || this.world.decide(`has ${formatPath(here)}`, options);
    });
  }

  private truth(node: ASTNode, scope: Scope): Truth {
    const unknown = (): Truth => this.world.decide<Truth>(this.spelling(node, scope), () => [true, false, "error"]);
    return this.understood(node, scope) ?? unknown();
  }

  private understood(node: ASTNode, scope: Scope): Truth | undefined {
    switch (node.op) {
      case "||":
      case "&&": {
        // In CEL, the side that settles it wins over an error in the other.
        const settling = node.op === "||";
        const left = this.truth(node.args[0], scope);
        const right = left === settling ? left : this.truth(node.args[1], scope);
        return right === settling || left !== "error" ? right : left;
      }
      case "!_":
        return not(this.truth(node.args, scope));
      case "?:": {
        const condition = this.truth(node.args[0], scope);
        return condition === "error" ? condition : this.truth(node.args[condition ? 1 : 2], scope);
      }
      case "call": {
        const [name, [field]] = node.args;
        if (name !== "has" || field?.op !== ".") return undefined;
        const [parent, path] = [this.pathOf(field.args[0], scope), this.pathOf(field, scope)];
        return parent && path && (this.has(parent) ? this.has(path) : "error");
      }
      case "rcall":
        return this.ofAll(node, scope);
      case "in": {
        const options = node.args[1].op === "list" ? node.args[1].args.map(literalOf) : [undefined];
        const term = options.includes(undefined) ? undefined : this.valueOf(node.args[0], scope);
        return term === "error" ? term : term && options.some((option) => option === term.value);
      }
      case "==":
      case "!=":
      case "<":
      case "<=":
      case ">":
      case ">=":
        return (
          this.compared(node.args[0], node.op, node.args[1], scope) ??
          this.compared(node.args[1], MIRRORED[node.op], node.args[0], scope)
        );
      default: {
        const term = node.op === "value" ? { value: literalOf(node) } : this.valueOf(node, scope);
        return term === "error" ? term : typeof term?.value === "boolean" ? term.value : undefined;
      }
    }
  }

  private compared(left: ASTNode, sign: Comparison, right: ASTNode, scope: Scope): Truth | undefined {
    const literal = literalOf(right);
    const isEquality = sign === "==" || sign === "!=";
    if (literal === undefined || (!isEquality && typeof literal !== "number")) return undefined;
    const isCondition = typeof literal === "boolean" && left.op === "call" && left.args[0] === "has";
    const term = isCondition ? { value: this.truth(left, scope) } : this.valueOf(left, scope);
    if (term === undefined || term === "error") return term;
    const { value } = term;
    if (isCondition && value === "error") return value;
    if (isEquality) return (value === literal) === (sign === "==");
    if (typeof value !== "number" || typeof literal !== "number") return "error";
    return { "<": value < literal, "<=": value <= literal, ">": value > literal, ">=": value >= literal }[sign];
  }

  /** Of a field, or of its size. */
  private valueOf(node: ASTNode, scope: Scope): { value: Json } | "error" | undefined {
    const sized = sizedBy(node);
    const path = this.pathOf(sized ?? node, scope);
    if (path === undefined || !this.has(path)) return path && "error";
    const options = (): Json[] => valuesOf(this.population, inSchema(path), !!sized, this.literals);
    return { value: this.world.decide(`${sized ? "size" : "value"} ${formatPath(path)}`, options) };
  }

  /** True if the body of an `all()` holds for any item at all, given what the assumed loops say of each. */
  private ofAll(node: ASTNode, scope: Scope): Truth | undefined {
    const loop = this.loopOf({ ...scope, tree: node });
    if (loop && !this.has(loop.list)) return "error";
    if (loop === undefined || this.assumed.some(({ tree }) => tree === node)) return undefined;
    const item = formatPath([...loop.list, LOOP_ITEM]);
    const bodies = this.assumed
      .flatMap((claim) => this.loopOf(claim) ?? [])
      .filter(({ list }) => formatPath(list) === formatPath(loop.list));
    const holds = World.always(new Map([...this.world.facts, [`has ${item}`, true]]), (world) => {
      const reading = new Reading(world, this.population, this.literals, bodies);
      return reading.isTrue(loop) || !bodies.every((body) => reading.isTrue(body));
    });
    return holds || undefined;
  }

  private loopOf({ tree, ...scope }: Parsed): (Parsed & { list: Pattern }) | undefined {
    if (tree.op !== "rcall" || tree.args[0] !== "all" || scope.moved) return undefined;
    const [list, [variable, body, more]] = [this.pathOf(tree.args[1], scope), tree.args[2]];
    if (!list || variable?.op !== "id" || !body || more) return undefined;
    // Two loops over one list, one inside the other, are at different items.
    const isInside = Object.values(scope.variables).some(
      (path) => formatPath(path) === formatPath([...list, LOOP_ITEM]),
    );
    if (isInside || !nodeAt(this.population.before, inSchema(list))?.items) return undefined;
    return { list, tree: body, variables: { ...scope.variables, [variable.args]: [...list, LOOP_ITEM] } };
  }

  private pathOf(node: ASTNode, { variables, moved = (path) => path }: Scope): Pattern | undefined {
    const { before, after } = this.population;
    const written = (part: ASTNode): Pattern | undefined => {
      if (part.op === "id") return own(variables, part.args);
      if (part.op !== "." && part.op !== "[]") return undefined;
      const parent = written(part.args[0]);
      const name = part.op === "." ? part.args[1] : literalOf(part.args[1]);
      if (parent === undefined || typeof name !== "string") return undefined;
      const fields = [before, after].flatMap((root) => Object.keys(nodeAt(root, inSchema(parent))?.properties ?? {}));
      return [...parent, fields.find((field) => celName(field) === name) ?? name];
    };
    const path = written(node);
    // A null is there for some expressions, and missing for others.
    return path && !nodeAt(before, inSchema(moved(path)))?.nullable ? moved(path) : undefined;
  }

  /** The same text for two parts that mean the same, wherever they are written. */
  private spelling(part: unknown, scope: Scope): string {
    if (Array.isArray(part)) return `[${part.map((item) => this.spelling(item, scope)).join()}]`;
    if (!isNode(part)) return `${typeof part} ${JSON.stringify(String(part))}`;
    const path = this.pathOf(part, scope);
    if (path) return `at ${formatPath(path)}`;
    return `${part.op}(${this.spelling(part.op === "id" ? [part.args, formatPath(own(scope.variables, part.args) ?? [])] : part.args, scope)})`;
  }
}

function not(truth: Truth): Truth {
  return truth === "error" ? truth : !truth;
}

function inSchema(path: Pattern): Pattern {
  return path[0] === PREVIOUS ? path.slice(1) : path;
}

function sizedBy(node: ASTNode): ASTNode | undefined {
  if (node.op === "call" && node.args[0] === "size") return node.args[1][0];
  return node.op === "rcall" && node.args[0] === "size" ? node.args[1] : undefined;
}
