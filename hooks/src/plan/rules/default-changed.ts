import type { Finding } from "../../model/finding.js";
import { quote, type Json } from "../../model/json.js";
import { formatPath } from "../../model/path.js";
import { changedDefaults } from "../../schema/changed-defaults.js";
import { isWrittenForRelease } from "../assess/crd-state.js";
import type { CrdUpgrade } from "../assess/crd-upgrade.js";

/** An object that had the old default only on read gets the new one, with no write. */
export function defaultChanged({ name, view, state }: CrdUpgrade): Finding[] {
  if (!view?.narrows || isWrittenForRelease(state) || view.target === undefined) return [];
  const shown = (value: Json | undefined): string => (value === undefined ? "none" : quote(value));
  return changedDefaults(view.old, view.target).map(({ path, old, next }) => ({
    code: "default-changed",
    severity: "warning",
    crd: name,
    path: formatPath(path),
    message: `the default changes from ${shown(old)} to ${shown(next)}`,
    remedy: "Objects that don't store a value will read as the new default. Set it where the old one must stay.",
  }));
}
