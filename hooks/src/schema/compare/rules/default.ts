import { equal } from "../../../model/json.js";
import { breaking, safe, type SchemaRule } from "../change.js";
import { fromTo } from "../pairs.js";

const REMEDY = "A migration that sets the old default keeps existing objects as they are.";

/** A default is filled in on every read, so changing one changes each object that left the field out. */
export const defaultValue: SchemaRule = {
  keywords: ["default"],
  compare({ before: { default: was }, after: { default: is } }) {
    if (equal(was, is)) return [];
    const message = `the default ${fromTo(was, is)}`;
    return [
      was === undefined ? safe("default-changed", message) : breaking("default-changed", message, { remedy: REMEDY }),
    ];
  },
};
