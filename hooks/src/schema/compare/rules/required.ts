import { own } from "../../../model/json.js";
import { breaking, safe, type SchemaRule } from "../change.js";
import { without } from "../pairs.js";

const REMEDY = "Give the field a default in the schema, or add a migration that sets one.";

export const required: SchemaRule = {
  keywords: ["required"],
  compare: ({ before, after }) => [
    ...without(after.required, before.required).map((name) =>
      own(after.properties, name)?.default === undefined
        ? breaking("required-added", "is now required", { path: [name], remedy: REMEDY })
        : safe("required-added", "is now required, and has a default", { path: [name] }),
    ),
    ...without(before.required, after.required)
      .filter((name) => own(after.properties, name))
      .map((name) => safe("required-removed", "is no longer required", { path: [name] })),
  ],
};
