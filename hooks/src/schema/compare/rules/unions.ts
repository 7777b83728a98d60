import type { Schema } from "../../../model/crd.js";
import { equal } from "../../../model/json.js";
import { UNIONS } from "../../walk.js";
import { breaking, safe, type Change, type Pair, type SchemaRule } from "../change.js";
import { without } from "../pairs.js";

const INT_OR_STRING = [{ type: "integer" }, { type: "string" }];

function branchesOf(node: Schema, keyword: (typeof UNIONS)[number]): Schema[] {
  // Generators spell int-or-string out, which adds nothing to it.
  if (node["x-kubernetes-int-or-string"] && equal(node[keyword], INT_OR_STRING)) return [];
  return [node[keyword] ?? []].flat();
}

/** A new choice that requires a new field matches no old object, so the old ones still match exactly one. */
function needsNewField({ required = [] }: Schema, before: Schema): boolean {
  return without(required, Object.keys(before.properties ?? {})).length > 0;
}

function compareUnion({ before, after }: Pair<Schema>, keyword: (typeof UNIONS)[number]): Change[] {
  const [was, is] = [branchesOf(before, keyword), branchesOf(after, keyword)];
  const [lost, gained] = [without(was, is), without(is, was)];
  if (lost.length + gained.length === 0) return [];
  if (is.length === 0) return [safe("union-changed", `${keyword} is removed`)];
  if (was.length === 0) return [breaking("union-changed", `${keyword} is added`)];
  const isLooser = {
    allOf: gained.length === 0,
    anyOf: lost.length === 0,
    oneOf: lost.length === 0 && gained.every((branch) => needsNewField(branch, before)),
    not: false,
  }[keyword];
  return [
    isLooser ? safe("union-changed", `${keyword} accepts more`) : breaking("union-changed", `${keyword} changes`),
  ];
}

export const unions: SchemaRule = {
  keywords: UNIONS,
  compare: (nodes) => UNIONS.flatMap((keyword) => compareUnion(nodes, keyword)),
};
