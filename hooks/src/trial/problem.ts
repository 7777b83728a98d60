import type { Step } from "../migration/step.js";
import { anyIndex, formatPath, type Path } from "../model/path.js";

/** What is wrong with the upgrade of one object. */
export interface Problem {
  code:
    | "migration-failed"
    | "migration-conflict"
    | "migration-loses-value"
    | "object-invalid"
    | "migration-unstable"
    | "rollback-differs"
    | "unchecked";
  path: Path;
  message: string;
  step?: Step;
  /** The rule that is broken, and the changes that would explain it, by `diff`'s code and path. */
  rule?: string;
  causes?: { code: string; path: Path }[];
}

/** The same for one fault, in whichever object and list item it shows. */
export function keyOf({ code, path, step, rule }: Problem): string {
  const where = code === "migration-unstable" || code === "rollback-differs" ? step?.path : undefined;
  return [code, formatPath(anyIndex(where ?? path)), code === "migration-failed" ? step?.id : rule].join(" ");
}
