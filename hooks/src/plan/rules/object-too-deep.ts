import type { Finding } from "../../model/finding.js";
import { objectName, type KubeObject } from "../../model/kube.js";

/** The API server takes 10,000 levels, and the stack doesn't. */
const MOST_LEVELS = 500;

export function isTooDeep(value: unknown, levels = MOST_LEVELS): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((member) => isTooDeep(member, levels - 1));
}

export function objectTooDeep(object: KubeObject): Finding {
  const message = `is nested more than ${MOST_LEVELS} levels deep, so it can't be checked or migrated`;
  return {
    code: "object-too-deep",
    severity: "error",
    object: objectName(object),
    message,
    remedy: "Flatten it, or delete it.",
  };
}
