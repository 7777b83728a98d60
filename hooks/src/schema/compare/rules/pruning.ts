import { breaking, safe, type CrdRule } from "../change.js";

/** `spec.preserveUnknownFields`, which CRDs made as `apiextensions.k8s.io/v1beta1` still have. */
export const pruning: CrdRule = {
  fields: ["preserveUnknownFields"],
  compare({ before, after }) {
    if (!before.spec.preserveUnknownFields === !after.spec.preserveUnknownFields) return [];
    if (after.spec.preserveUnknownFields) return [safe("unknown-fields-changed", "unknown fields are now kept")];
    return [breaking("unknown-fields-changed", "unknown fields are now pruned")];
  },
};
