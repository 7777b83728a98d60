import { servedVersions, storageVersion, storedVersions } from "../../model/crd.js";
import { storageStranded } from "../../model/refusals.js";
import { withStorage } from "../specs/bridge.js";
import { NOTHING, type Part, type PlanContext } from "../context.js";
import { advance } from "./crd-write.js";
import { passOver, rewriteOf, rewriteSteps } from "./object-steps.js";
import type { ScannedCrd } from "../objects/types.js";
import type { ObjectPass, Step } from "../step.js";

/** Only the outgoing operator's webhook can read some stored version, so objects leave that one before the operator goes. */
export function planEarlyStorage(crd: ScannedCrd, context: PlanContext): Part {
  const { upgrade, unreadable } = crd;
  const { name, live, bridge, conversion } = upgrade;
  const version = conversion.storeAs;
  if (version === undefined) return NOTHING;
  if (unreadable !== undefined) return { steps: [], findings: [storageStranded(name, version, unreadable)] };
  const steps: Step[] = [];
  if (storageVersion(live.spec).name !== version) {
    const write = advance(crd, withStorage(bridge, version), { stage: "bridge" }, context);
    const description = `switch storage to ${version}`;
    steps.push({ wave: "early-switch", action: "switch-storage", crd: name, description, write });
  }
  const others = storedVersions(live).filter((other) => other !== version && servedVersions(live.spec).includes(other));
  const pass: ObjectPass = {
    ...passOver(upgrade, context.observed),
    rewrite: rewriteOf(upgrade, context),
    leaves: others,
  };
  return { steps: [...steps, ...rewriteSteps(pass, "early-objects", undefined, context)], findings: [] };
}
