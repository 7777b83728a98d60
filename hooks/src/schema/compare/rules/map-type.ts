import { breaking, type SchemaRule } from "../change.js";

const KEYWORD = "x-kubernetes-map-type";

export const mapType: SchemaRule = {
  keywords: [KEYWORD],
  compare({ before, after }) {
    const [was, is] = [before[KEYWORD] ?? "granular", after[KEYWORD] ?? "granular"];
    if (was === is) return [];
    const effect = is === "atomic" ? "replaces all of its keys" : "merges its keys with those that others set";
    return [breaking("map-type-changed", `was ${was} and is now ${is}: an apply ${effect}`)];
  },
};
