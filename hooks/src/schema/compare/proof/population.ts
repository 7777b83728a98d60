import type { Schema } from "../../../model/crd.js";
import { isNumeric, type Json } from "../../../model/json.js";
import { anyIndex, expand, overlaps, startsWith, type Pattern } from "../../../model/path.js";
import { hasPlace, nodeAt } from "../../walk.js";
import type { Literal } from "./syntax.js";

/** What is known of the objects that an upgrade brings to the new schema. */
export interface Population {
  /** The old schema as the steps leave it, and the new one. */
  before: Schema;
  after: Schema;
  /** Where steps may put values that `before` doesn't describe, and where they may take values away. */
  written: readonly Pattern[];
  vacated: readonly Pattern[];
}

/** Whether a field may be there, and whether it may be missing, where its parent is there. */
export function presences(population: Population, path: Pattern): boolean[] {
  const { before, after, written, vacated } = population;
  const [node, name] = [nodeAt(before, path), path.at(-1)];
  const mayGo = vacated.some((gone) => startsWith(path, gone) && (gone.length === path.length || !node));
  if (typeof name !== "string" || mayGo) return [true, false];
  if (nodeAt(after, path)?.default !== undefined) return [true];
  if (hasPlace(before, path))
    return nodeAt(before, path.slice(0, -1))?.required?.includes(name) ? [true] : [true, false];
  return written.some((other) => overlaps(other, path)) || isInParentsDefault(after, path) ? [true, false] : [false];
}

/** A value for each way that a field, or its size, can compare with these literals. */
export function valuesOf(population: Population, path: Pattern, isSize: boolean, literals: Literal[]): Json[] {
  const { before, after, written } = population;
  const isKnown = !written.some((other) => overlaps(other, path)) && !isInParentsDefault(after, path);
  const node = (isKnown && nodeAt(before, path)) || {};
  const fallback = nodeAt(after, path)?.default;
  if (isSize) {
    const limits: Schema = fallback === undefined ? node : {};
    const least = limits.minLength ?? limits.minItems ?? limits.minProperties ?? 0;
    return numbersAround(literals, 1, least, limits.maxLength ?? limits.maxItems ?? limits.maxProperties);
  }
  const filled = fallback === undefined ? [] : [fallback];
  if (isKnown && fallback !== undefined && !hasPlace(before, path)) return filled;
  if (node.enum?.length) return [...node.enum, ...filled];
  if (node.type === "boolean") return [true, false];
  const numbers = numbersAround(literals, node.type === "integer" ? 1 : 1e-6, node.minimum, node.maximum);
  if (node.type === "integer" || node.type === "number") return [...numbers, ...filled];
  const strings = literals.filter((literal) => typeof literal === "string");
  const texts = [...new Set(strings), `${strings.join()} or any other`];
  return node.type === "string" ? texts : [...texts, ...numbers, true, false];
}

type Bound = Schema["minimum"];

function numbersAround(literals: Literal[], gap: number, least: Bound, most: Bound): number[] {
  const marks = [0, least, most, ...literals].filter(isNumeric).map(Number);
  const near = marks.flatMap((mark) => [-gap, 0, gap].map((by) => (gap === 1 ? Math.round(mark) : mark) + by));
  return [...new Set(near)].filter((value) => value >= (least ?? -Infinity) && value <= (most ?? Infinity));
}

function isInParentsDefault(schema: Schema, path: Pattern): boolean {
  return path.some(
    (_, depth) => expand(nodeAt(schema, path.slice(0, depth))?.default, anyIndex(path.slice(depth))).length > 0,
  );
}
