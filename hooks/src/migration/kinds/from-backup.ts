import { equal } from "../../model/json.js";
import { valueAt, type Pattern } from "../../model/path.js";
import type { Action, OlderRelease } from "../step.js";

/** Undoes a step whose result says nothing of what was there. An edit made since then stays. */
export function fromBackup(path: Pattern, { hasRun }: OlderRelease): Action {
  return {
    path,
    target: path,
    creates: true,
    apply(draft, at) {
      const recalled = draft.recall(at);
      // `pre` replaces no value where it stands, but only in a copy.
      if (!recalled || (!hasRun && !recalled.isMovedBack && recalled.before !== undefined)) return;
      if (recalled.isUnedited) draft.set(at, recalled.before);
      else if (draft.step.kind === "drop" && !equal(valueAt(draft.object, at), recalled.before)) draft.lack(at);
    },
    reverse: () => undefined,
  };
}
