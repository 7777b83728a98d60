import type { Finding } from "../../model/finding.js";
import type { CrdUpgrade } from "../assess/types.js";

/** A CRD's scope is immutable: the only way to change it is to delete every object. */
export function scopeChanged({ name, live, shipped }: CrdUpgrade): Finding[] {
  const [before, after] = [live.spec.scope, shipped.crd.spec.scope];
  if (before === after) return [];
  const message = `is ${before} in the cluster and ${after} in this release`;
  const remedy = "Ship the new scope under a new kind, and move the objects to it.";
  return [{ code: "scope-changed", severity: "error", crd: name, message, remedy }];
}
