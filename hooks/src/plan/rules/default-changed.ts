import type { Finding } from "../../model/finding.js";
import { quote, type Json } from "../../model/json.js";
import { formatPath } from "../../model/path.js";
import { changedDefaults } from "../../schema/changed-defaults.js";
import { isWrittenForRelease } from "../assess/crd-state.js";
import type { ScannedCrd } from "../objects/types.js";

/** An object that had the old default only on read gets the new one, with no write. */
export function defaultChanged({ upgrade: { name, view, state }, scan }: ScannedCrd): Finding[] {
  if (!view?.narrows || isWrittenForRelease(state) || view.target === undefined) return [];
  const shown = (value: Json | undefined): string => (value === undefined ? "none" : quote(value));
  return changedDefaults(view.old, view.target).map(({ path, old, next }) => ({
    code: "default-changed",
    severity: scan?.total === 0 ? "info" : "warning",
    crd: name,
    path: formatPath(path),
    message: `the default changes from ${shown(old)} to ${shown(next)}`,
    remedy:
      old === undefined
        ? "Objects that have no value will read as the new default. Set it where another is wanted."
        : "Existing objects are stored with the old one first. Objects created from now on get the new one.",
  }));
}
