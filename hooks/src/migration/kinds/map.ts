import { equal, own, type Json } from "../../model/json.js";
import { parsePattern, valueAt } from "../../model/path.js";
import type { Action } from "../step.js";
import { fromBackup } from "./from-backup.js";

/** The keys of `values` are text, whatever the field's type. */
export function map(body: { path: string; values: Record<string, Json> }): Action {
  const path = parsePattern(body.path);
  const mapped = (value: Json | undefined): Json | undefined =>
    typeof value === "object" ? undefined : own(body.values, String(value));
  return {
    path,
    target: path,
    apply(draft, at) {
      const value = mapped(valueAt(draft.object, at));
      if (value !== undefined) draft.set(at, value);
    },
    reverse(older) {
      const [saved, node] = [fromBackup(path, older), older.nodeAt(path)];
      const known = node?.enum ?? (node?.type === "boolean" ? [true, false] : []);
      const apply: Action["apply"] = (draft, at) => {
        saved.apply(draft, at);
        // A value that the old release also knows may never have been mapped.
        const now = valueAt(draft.object, at);
        const source =
          known.find((value) => equal(value, now)) ?? known.find((value) => equal(mapped(value) ?? [], now));
        if (source !== undefined) draft.set(at, source);
      };
      return { ...saved, apply };
    },
  };
}
