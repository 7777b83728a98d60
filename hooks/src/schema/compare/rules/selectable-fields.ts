import { breaking, safe, type CrdRule } from "../change.js";
import { sharedVersions, without } from "../pairs.js";

const CODE = "selectable-fields-changed";

export const selectableFields: CrdRule = {
  fields: ["selectableFields"],
  compare: (crds) =>
    sharedVersions(crds).flatMap(({ before: { name, selectableFields: was }, after: { selectableFields: is } }) => [
      ...without(was, is).map(({ jsonPath }) => breaking(CODE, `${name} can no longer be selected by ${jsonPath}`)),
      ...without(is, was).map(({ jsonPath }) => safe(CODE, `${name} can be selected by ${jsonPath}`)),
    ]),
};
