import type { Schema } from "../model/crd.js";
import { clone, type Json } from "../model/json.js";
import { prune } from "./coerce.js";
import { compileChecker } from "./validate/checker.js";

const holders = new WeakMap<Schema, Schema>();

/** The keywords of a node that a value breaks, `required` aside. A field that would be pruned breaks `properties`. */
export function misfits(value: Json, node: Schema | undefined): string[] {
  if (node === undefined) return [];
  const schema = holders.get(node) ?? { properties: { value: node } };
  holders.set(node, schema);
  const holder = { value: clone(value) };
  const unknown = prune(holder, schema).map(() => "properties");
  const { violations } = compileChecker(schema)(holder, "stored");
  return [...violations.map(({ keyword }) => keyword).filter((keyword) => keyword !== "required"), ...unknown];
}
