import type { Schema } from "../../../model/crd.js";
import { breaking, type SchemaRule } from "../change.js";

function listTypeOf(node: Schema): string {
  const type = node["x-kubernetes-list-type"] ?? "atomic";
  return type === "map" ? `a map by ${(node["x-kubernetes-list-map-keys"] ?? []).toSorted().join(", ")}` : type;
}

/** Either way round: a set or a map refuses duplicates, and an atomic list can't be shared by two appliers. */
export const listType: SchemaRule = {
  keywords: ["x-kubernetes-list-type", "x-kubernetes-list-map-keys"],
  compare({ before, after }) {
    const [was, is] = [listTypeOf(before), listTypeOf(after)];
    if (was === is) return [];
    const effect = is === "atomic" ? "an apply replaces the whole list" : "items that repeat are refused";
    return [breaking("list-type-changed", `the list was ${was} and is now ${is}: ${effect}`)];
  },
};
