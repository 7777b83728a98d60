import type { JsonObject } from "./json.js";
import type { Path } from "./path.js";

export interface Violation {
  /** For `required`, the missing field. */
  path: Path;
  /** `type`, `maximum`, `required`, `cel`, … */
  keyword: string;
  /** The keyword and its argument: equal in two schemas exactly when they have the same rule. */
  rule: string;
  /** Without the path: "500 is above the maximum, 100". */
  message: string;
  /** The first minor version of Kubernetes that enforces the rule, where not all do. */
  since?: number;
}

export interface Verdict {
  violations: Violation[];
  /** Rules that apply to the object and could not be evaluated. */
  unchecked: Violation[];
}

/**
 * Judges an object that is already pruned and defaulted. A stored object is judged as its own update
 * (`oldSelf` is `self`); a new one as a create.
 */
export type Checker = (object: JsonObject, as: "stored" | "new") => Verdict;
