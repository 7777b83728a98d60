import { isOurs } from "../../model/deployer.js";
import type { Finding } from "../../model/finding.js";
import { specTakesAway } from "../specs/bridge.js";
import { isAhead } from "../assess/crd-state.js";
import { objectsClaim } from "../removal/in-use.js";
import type { ScannedCrd } from "../objects/types.js";

export function unchecked(crd: ScannedCrd): Finding[] {
  const { name, view, state, live, wanted } = crd.upgrade;
  const claim = objectsClaim(crd);
  if (isOurs(claim) || (view === undefined && !(isAhead(state) && specTakesAway(live.spec, wanted)))) return [];
  const message = `its objects can't be checked yet: ${claim.description}`;
  const remedy = "Nothing is taken from the CRD until they have been checked.";
  return [{ code: "unchecked", severity: "warning", crd: name, message, remedy }];
}
