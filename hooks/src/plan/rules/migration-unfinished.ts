import { storageVersion, storedVersions } from "../../model/crd.js";
import { shellWord, type Finding } from "../../model/finding.js";
import type { PlanContext } from "../context.js";
import { needsRewrite } from "../assess/crd-upgrade.js";
import type { ScannedCrd } from "../objects/types.js";

/** Objects that are left over fail nothing: the bridge serves them as they are. */
export function migrationUnfinished({ upgrade }: ScannedCrd, { settings: { me } }: PlanContext): Finding[] {
  const target = storageVersion(upgrade.wanted).name;
  const old = storedVersions(upgrade.live).filter((version) => version !== target);
  const state = needsRewrite(upgrade) ? `${old.join(", ")} stays stored` : "it keeps both schemas";
  const flags = Object.entries({ release: me.release, namespace: me.namespace, scope: me.scope }).flatMap(
    ([flag, value]) => (value === undefined ? [] : [`--${flag} ${shellWord(value)}`]),
  );
  const command = `crdlift migrate ${shellWord(upgrade.name)} ${flags.join(" ")} --timeout 2h`;
  const message = `not every object has been dealt with, so ${state}`;
  // `crdlift migrate` runs no step backwards.
  const remedy = upgrade.view?.undone
    ? "The next upgrade or sync of this same release goes on from here."
    : `The next upgrade goes on from here. To finish the objects now:\n${command}`;
  return [{ code: "migration-unfinished", severity: "warning", crd: upgrade.name, message, remedy }];
}
