import { keepsAnyField, mapValues } from "../../walk.js";
import { breaking, safe, type SchemaRule } from "../change.js";
import { without } from "../pairs.js";

const REMEDY = "Keep the field, or add a migration that moves or drops it.";

export const fields: SchemaRule = {
  keywords: ["properties", "items"],
  compare({ before, after }) {
    const [was, is] = [Object.keys(before.properties ?? {}), Object.keys(after.properties ?? {})];
    const removed = without(was, is).map((name) =>
      keepsAnyField(after) || mapValues(after)
        ? safe("field-removed", "is no longer declared, and is still kept", { path: [name] })
        : breaking("field-removed", "is removed", { path: [name], remedy: REMEDY }),
    );
    const added = without(is, was).map((name) =>
      keepsAnyField(before) && after.properties?.[name]?.type
        ? breaking("field-added", "is now declared, where any value was accepted", { path: [name] })
        : safe("field-added", "is added", { path: [name] }),
    );
    return [...removed, ...added];
  },
};
