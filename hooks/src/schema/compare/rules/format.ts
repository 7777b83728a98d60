import { FORMATS } from "../../validate/formats.js";
import { breaking, safe, type SchemaRule } from "../change.js";
import { fromTo } from "../pairs.js";

/** A narrower number breaks the clients that decode it, even where the API server lets it in. */
const NARROW = ["int32", "float"];

export const format: SchemaRule = {
  keywords: ["format"],
  compare({ before, after }) {
    const [was, is] = [before, after].map((node) => node.format?.replaceAll("-", "") ?? "") as [string, string];
    if (was === is) return [];
    const restricts = Object.hasOwn(FORMATS, is) || NARROW.includes(is);
    return [(restricts ? breaking : safe)("format-changed", `the format ${fromTo(before.format, after.format)}`)];
  },
};
