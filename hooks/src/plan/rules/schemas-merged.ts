import type { Finding } from "../../model/finding.js";
import type { NewCrd } from "../assess/types.js";

export function schemasMerged({
  name,
  shipped,
  wanted,
  due,
}: Pick<NewCrd, "name" | "shipped" | "wanted" | "due">): Finding[] {
  if (wanted === shipped.crd.spec) return [];
  const message = "serves versions that differ with no webhook, so each gets room for the others' fields";
  const spans = due.some(({ spansVersions }) => spansVersions);
  const remedy = spans
    ? "Objects keep both shapes. One that has only the old shape is rejected: run `crdlift convert` on its manifest."
    : undefined;
  return [{ code: "schemas-merged", severity: spans ? "warning" : "info", crd: name, message, remedy }];
}
