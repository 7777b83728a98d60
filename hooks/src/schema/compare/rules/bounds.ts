import type { Schema } from "../../../model/crd.js";
import { equal } from "../../../model/json.js";
import { breaking, safe, type Change, type Pair, type SchemaRule } from "../change.js";
import { fromTo } from "../pairs.js";

const CODE = "bounds-changed";
const SIZES = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"] as const;
const EXCLUSIVE = { minimum: "exclusiveMinimum", maximum: "exclusiveMaximum" } as const;
type Bound = (typeof SIZES)[number] | keyof typeof EXCLUSIVE;

interface Limit {
  /** Higher is looser, for a lower bound too. */
  room: number;
  exclusive: boolean;
  text?: string;
}

function limitOf(node: Schema, keyword: Bound): Limit {
  const value = node[keyword];
  const isNumber = keyword === "minimum" || keyword === "maximum";
  const isLower = keyword.startsWith("min");
  if (value === undefined) return { room: isLower && !isNumber ? 0 : Infinity, exclusive: false };
  const exclusive = isNumber && node[EXCLUSIVE[keyword]] === true;
  const room = isLower ? -Number(value) : Number(value);
  const text = exclusive ? `${value} (exclusive)` : String(value);
  // Among integers, "below 10" is "at most 9".
  if (node.type === "integer")
    return { room: exclusive ? Math.ceil(room) - 1 : Math.floor(room), exclusive: false, text };
  return { room, exclusive, text };
}

function compareBound({ before, after }: Pair<Schema>, keyword: Bound): Change[] {
  const [was, is] = [limitOf(before, keyword), limitOf(after, keyword)];
  if (was.room === is.room && was.exclusive === is.exclusive) return [];
  const isTighter = is.room < was.room || (is.room === was.room && is.exclusive);
  return [(isTighter ? breaking : safe)(CODE, `${keyword} ${fromTo(was.text, is.text).replaceAll('"', "")}`)];
}

function compareMultiple({ before: { multipleOf: was }, after: { multipleOf: is } }: Pair<Schema>): Change[] {
  if (equal(was, is)) return [];
  const isLooser = is === undefined || (was !== undefined && Number.isInteger(Number(was) / Number(is)));
  return [(isLooser ? safe : breaking)(CODE, `multipleOf ${fromTo(was, is)}`)];
}

export const bounds: SchemaRule = {
  keywords: [...SIZES, "minimum", "maximum", ...Object.values(EXCLUSIVE), "multipleOf"],
  compare: (nodes) => [
    ...[...SIZES, "minimum" as const, "maximum" as const].flatMap((keyword) => compareBound(nodes, keyword)),
    ...compareMultiple(nodes),
  ],
};
