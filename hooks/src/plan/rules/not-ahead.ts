import type { Finding } from "../../model/finding.js";
import { describeIdentity } from "../../model/settings.js";
import { specDigest } from "../../schema/normalise.js";
import type { CrdUpgrade } from "../assess/types.js";

/** Rule 5: says why the CRD won't become the shipped one. */
export function notAhead({ name: crd, state, me: owner, live }: CrdUpgrade): Finding[] {
  if (specDigest(live.spec) === owner.content) return [];
  const me = describeIdentity(owner);
  if (state.kind === "contested") {
    const message = `${state.other} ships another copy, and nothing says which is newer, so ${me} only adds to it`;
    const remedy = "It becomes exact once both ship the same copy, or one is uninstalled.";
    return [{ code: "shared-crd", severity: "warning", crd, message, remedy }];
  }
  if (state.kind !== "rolled-back" && state.kind !== "superseded") return [];
  const message = `the installed copy, from ${state.newer}, is newer than that of ${me}, which removes nothing from it`;
  return [{ code: "newer-installed", severity: "warning", crd, message }];
}
