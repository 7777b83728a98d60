import { firstFew } from "../model/users.js";

export interface Folding {
  /** Fold nothing. */
  verbose?: boolean;
}

export const FEWEST_FOLDED = 3;

/** One name is no longer than "and 1 more". */
export function someOf(names: readonly string[], limit = 3): string {
  return firstFew(names, names.length === limit + 1 ? names.length : limit);
}

/** "11 CRDs of example.com (a, b, c and 8 more)". */
export function crdList(names: readonly string[], limit?: number): string {
  const groups = new Set(names.map((name) => name.slice(name.indexOf(".") + 1)));
  if (groups.size > 1) return `${names.length} CRDs (${someOf(names, limit)})`;
  const plurals = names.map((name) => name.replace(/\..*/, ""));
  return `${names.length} CRDs of ${[...groups].join("")} (${someOf(plurals, limit)})`;
}
