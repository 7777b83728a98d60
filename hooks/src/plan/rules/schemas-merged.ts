import type { Finding } from "../../model/finding.js";
import type { NewCrd } from "../assess/crd-upgrade.js";

export function schemasMerged({ name, shipped, wanted }: Pick<NewCrd, "name" | "shipped" | "wanted">): Finding[] {
  if (wanted === shipped.crd.spec) return [];
  const message =
    "serves versions on both sides of a migration with no webhook, so all have one schema, and objects both shapes";
  const remedy = "An edit at an old path reaches the new one at the next run of crdlift, and not before.";
  return [{ code: "schemas-merged", severity: "warning", crd: name, message, remedy }];
}
