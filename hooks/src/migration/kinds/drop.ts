import { parsePattern, type Pattern } from "../../model/path.js";
import type { Action } from "../step.js";
import { fromBackup } from "./from-backup.js";

export function drop({ path }: { path: string }): Action {
  return dropping(parsePattern(path));
}

export function dropping(path: Pattern): Action {
  // An item that leaves its list changes that list, and so the list is what comes back.
  const whole = typeof path.at(-1) === "string" ? path : path.slice(0, -1);
  return {
    path,
    vacates: true,
    apply: (draft, at) => draft.set(at, undefined),
    // The newer operator's own updates drop the field too, whether or not the step has run.
    reverse: (older) => (older.hasRun || whole === path ? fromBackup(whole, { ...older, hasRun: true }) : undefined),
  };
}
