import { breaking, type CrdRule } from "../change.js";

export const scope: CrdRule = {
  fields: ["scope"],
  compare({ before, after }) {
    if (before.spec.scope === after.spec.scope) return [];
    const remedy = "Ship the new scope under a new kind, and move the objects to it.";
    return [
      breaking("scope-changed", `the scope changes from ${before.spec.scope} to ${after.spec.scope}`, { remedy }),
    ];
  },
};
