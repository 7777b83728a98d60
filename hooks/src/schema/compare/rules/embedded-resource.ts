import { keepsAnyField } from "../../walk.js";
import { breaking, safe, type SchemaRule } from "../change.js";

const KEYWORD = "x-kubernetes-embedded-resource";
const CODE = "embedded-resource-changed";

export const embeddedResource: SchemaRule = {
  keywords: [KEYWORD],
  compare({ before, after }) {
    if (!before[KEYWORD] === !after[KEYWORD]) return [];
    if (after[KEYWORD]) return [breaking(CODE, "now needs an apiVersion, a kind and valid metadata")];
    if (keepsAnyField(after)) return [safe(CODE, "is no longer checked as a resource")];
    return [breaking(CODE, "no longer keeps apiVersion, kind and metadata unless they are declared")];
  },
};
