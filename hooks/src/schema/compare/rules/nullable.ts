import { breaking, safe, type SchemaRule } from "../change.js";

export const nullable: SchemaRule = {
  keywords: ["nullable"],
  compare({ before, after }) {
    if (!before.nullable === !after.nullable) return [];
    return [
      after.nullable
        ? safe("nullable-changed", "may now be null")
        : breaking("nullable-changed", "may no longer be null"),
    ];
  },
};
