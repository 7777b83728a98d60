import type { OnConflict } from "../../model/migration.js";
import { parsePattern, valueAt, type Pattern } from "../../model/path.js";
import { compileExpression } from "../expression.js";
import type { Action, OlderRelease } from "../step.js";
import { dropping } from "./drop.js";
import { fromBackup } from "./from-backup.js";

export function set(body: { path: string; value: string; onConflict?: OnConflict }): Action {
  const [path, value] = [parsePattern(body.path), compileExpression(body.value)];
  return {
    path,
    target: path,
    creates: true,
    value,
    onConflict: body.onConflict,
    apply(draft, at) {
      // A status is its operator's to begin.
      if (at[0] === "status" && draft.object.status === undefined) return;
      if (valueAt(draft.object, at) !== undefined && draft.lacksInputs(at)) return;
      const result = draft.compute(value, at) ?? undefined;
      if (result !== undefined) draft.set(at, result);
    },
    reverse: (older) => unset(path, older),
  };
}

export function unset(path: Pattern, older: OlderRelease): Action {
  return older.hasPlace(path) ? fromBackup(path, older) : dropping(path);
}
