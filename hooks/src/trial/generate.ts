import type { Schema } from "../model/crd.js";
import { canonical, isObject, own, setOwn, type Json, type JsonObject } from "../model/json.js";
import { EACH, type Pattern } from "../model/path.js";
import { fillDefaults } from "../schema/coerce.js";
import { literalsIn, type Literal } from "../schema/compare/proof/syntax.js";
import { misfits } from "../schema/misfits.js";
import { childOf, keepsAnyField, mapValues } from "../schema/walk.js";
import type { Random } from "./random.js";
import { drawScalar } from "./scalars.js";

/** A path that an object should have, how often, and the values that matter there. */
export interface Aim {
  path: Pattern;
  chance: number;
  literals: readonly Literal[];
}

const TRIES = 25;
/** Nested rules multiply the tries, so an object as a whole has a limit too. */
const MOST_VALUES = 4_000;
const LONGEST_LIST = 300;
/** For a field that nothing concerns. */
const RARELY = 0.02;
const UNCONSTRAINING = [
  "type",
  "description",
  "properties",
  "items",
  "additionalProperties",
  "required",
  "default",
  "example",
];

/** Makes one object. A large schema is left almost empty, except on the way to the aims. */
export class Generator {
  private left = MOST_VALUES;
  private readonly vocabulary?: string[];
  /** Some objects have lists of one length, as parallel lists need. */
  private readonly length?: number;

  /** With `agrees`, the object's strings are mostly the same, so that its fields refer to each other. */
  constructor(
    private readonly random: Random,
    agrees: boolean,
  ) {
    this.vocabulary = random.pick([["a"], ["a", "b"], ...(agrees ? [["a"]] : [undefined, undefined, undefined])]);
    this.length = random.pick([undefined, undefined, 1, 2]);
  }

  /** Undefined if no value that it tried fits the node. */
  value(node: Schema, aims: readonly Aim[], depth = 0): Json | undefined {
    if (node.nullable && this.random.chance(0.1)) return null;
    const isChecked = depth > 0 && Object.keys(node).some((keyword) => !UNCONSTRAINING.includes(keyword));
    const rules = (node["x-kubernetes-validations"] ?? []).map(({ rule }) => rule);
    for (let tries = 0; tries < TRIES && this.left-- > 0; tries++) {
      // What a rule names is a good guess at what it wants.
      const hints = tries > 0 || depth === 0 ? rules.map((rule) => hintFrom(rule, depth)) : [];
      const value = this.attempt(node, [...aims, ...hints], depth, tries > 0 || depth === 0 ? rules.join() : "");
      fillDefaults(value, node);
      if (value !== undefined && (!isChecked || misfits(value, node).length === 0)) return value;
    }
    return undefined;
  }

  private attempt(node: Schema, aims: readonly Aim[], depth: number, rules: string): Json | undefined {
    const next =
      node.type || node["x-kubernetes-int-or-string"]
        ? undefined
        : aims.find(({ path }) => path.length > depth)?.path[depth];
    if (node.type === "array" || (next !== undefined && typeof next !== "string")) return this.list(node, aims, depth);
    if (node.type === "object" || node.properties || next !== undefined) return this.object(node, aims, depth, rules);
    const literals = aims.filter(({ chance }) => chance > 0).flatMap((aim) => aim.literals);
    return drawScalar(node, { random: this.random, literals, vocabulary: this.vocabulary });
  }

  private list(node: Schema, aims: readonly Aim[], depth: number): Json[] | undefined {
    const { random } = this;
    const limits = aims
      .flatMap(({ path, chance, literals }) => (path.length === depth && chance > 0.5 ? literals : []))
      .filter((limit) => typeof limit === "number" && limit >= 0 && limit < LONGEST_LIST);
    const wanted = limits.length > 0 && random.chance(0.2) ? Number(random.pick(limits)) + 1 : this.length;
    const [least, most] = [Number(node.minItems ?? 0), Number(node.maxItems ?? Infinity)];
    const length = Math.min(most, Math.max(least, wanted ?? random.pick([0, 1, 1, 1, 2, 2, 3])));
    const within = aims.filter(({ path }) => typeof path[depth] !== "string");
    const items = Array.from({ length }, (_, i) => this.value(node.items ?? {}, i < 3 ? within : [], depth + 1));
    const keys = node["x-kubernetes-list-map-keys"];
    const identityOf = (item: Json, i: number): string =>
      keys && isObject(item)
        ? canonical(keys.map((key) => own(item, key)))
        : node["x-kubernetes-list-type"] === "set"
          ? canonical(item)
          : `${i}`;
    const distinct = new Map(
      items.flatMap((item, i) => (item === undefined ? [] : [[identityOf(item, i), item] as const])),
    );
    return distinct.size < least ? undefined : [...distinct.values()];
  }

  private object(node: Schema, aims: readonly Aim[], depth: number, rules: string): JsonObject | undefined {
    const { random } = this;
    const choices = node.oneOf ?? node.anyOf ?? [];
    const chosen = choices.length > 0 ? random.pick(choices) : {};
    const required = [node, chosen, ...(node.allOf ?? [])].flatMap((part) => part.required ?? []);
    const excluded = (node.oneOf ?? []).flatMap((choice) => choice.required ?? []);
    const names = Object.keys(node.properties ?? {});
    if (mapValues(node) || keepsAnyField(node) || !node.type)
      names.push(...aims.flatMap(({ path }) => (typeof path[depth] === "string" ? [path[depth]] : [])), "a", "b");
    const object: JsonObject = node["x-kubernetes-embedded-resource"] ? { apiVersion: "v1", kind: "ConfigMap" } : {};
    for (const name of new Set([...required, ...names])) {
      if (own(object, name) !== undefined) continue;
      const within = aims.filter(({ path }) => path.length <= depth || path[depth] === name || path[depth] === EACH);
      const floor = node.minProperties || (rules && rules.includes(name)) ? 0.5 : RARELY;
      const chance = Math.max(floor, ...within.map((aim) => chanceAt(aim, depth, names.length)));
      const isRequired = required.includes(name);
      if (!isRequired && (excluded.includes(name) || !random.chance(chance))) continue;
      const value = this.value(childOf(node, name) ?? {}, within, depth + 1);
      if (value !== undefined) setOwn(object, name, value);
      else if (isRequired) return undefined;
    }
    return object;
  }
}

/** An aim's own field is sometimes left out, since that matters too. Below it, a few fields are set, and fewer further down. */
function chanceAt({ path, chance }: Aim, depth: number, siblings: number): number {
  if (depth < path.length) return depth === path.length - 1 ? 0.8 * chance : chance;
  return (chance * Math.min(0.6, 4 / siblings)) / (1 + (depth - path.length) / 2);
}

const hints = new Map<string, Literal[]>();

function hintFrom(rule: string, depth: number): Aim {
  const literals = hints.get(rule) ?? literalsIn(rule);
  hints.set(rule, literals);
  return { path: Array<typeof EACH>(depth).fill(EACH), chance: RARELY, literals };
}
