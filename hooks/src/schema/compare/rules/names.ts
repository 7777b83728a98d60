import type { CrdSpec } from "../../../model/crd.js";
import { breaking, safe, type CrdRule } from "../change.js";
import { without } from "../pairs.js";

/** With the API server's defaults, so that an exported CRD equals its source. */
function namesOf({ names }: CrdSpec): Record<string, string[]> {
  return {
    kind: [names.kind],
    "list kind": [names.listKind || `${names.kind}List`],
    singular: [names.singular || names.kind.toLowerCase()],
    "short name": names.shortNames ?? [],
    category: names.categories ?? [],
  };
}

/** The group and the plural make up the CRD's name: a change to them is one CRD removed and another added. */
export const names: CrdRule = {
  fields: ["group", "names"],
  compare({ before, after }) {
    const next = namesOf(after.spec);
    return Object.entries(namesOf(before.spec)).flatMap(([role, was]) => {
      const [removed, added] = [without(was, next[role]).join(", "), without(next[role], was).join(", ")];
      if (removed === "") return added === "" ? [] : safe("names-changed", `the ${role} ${added} is added`);
      return breaking("names-changed", `the ${role} ${removed} ${added === "" ? "is removed" : `becomes ${added}`}`);
    });
  },
};
