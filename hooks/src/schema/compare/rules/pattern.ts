import { breaking, safe, type SchemaRule } from "../change.js";
import { fromTo } from "../pairs.js";

/** No attempt is made to prove that one pattern accepts all that another does. */
export const pattern: SchemaRule = {
  keywords: ["pattern"],
  compare({ before, after }) {
    const [was, is] = [before.pattern || undefined, after.pattern || undefined];
    if (was === is) return [];
    return [(is === undefined ? safe : breaking)("pattern-changed", `the pattern ${fromTo(was, is)}`)];
  },
};
