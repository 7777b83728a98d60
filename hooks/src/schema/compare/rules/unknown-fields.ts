import type { Schema } from "../../../model/crd.js";
import { keepsAnyField, mapValues, PRESERVE } from "../../walk.js";
import { breaking, safe, type SchemaRule } from "../change.js";

const CODE = "unknown-fields-changed";
const POLICIES = ["pruned", "kept if they fit a schema", "kept"];

const openness = (node: Schema): number => (mapValues(node) ? 1 : keepsAnyField(node) ? 2 : 0);

export const unknownFields: SchemaRule = {
  keywords: [PRESERVE, "additionalProperties"],
  compare({ before, after }) {
    const [was, is] = [openness(before), openness(after)];
    if (was === is) return [];
    return [
      (is > was ? safe : breaking)(CODE, `its undeclared keys were ${POLICIES[was]}, and are now ${POLICIES[is]}`),
    ];
  },
};
