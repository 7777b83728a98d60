import { type Part, type PlanContext } from "../context.js";
import { equal } from "../../model/json.js";
import { hasTried } from "../../model/run-history.js";
import { differsFromLive, widen } from "./crd-write.js";
import { describeChange, describePass } from "./describe.js";
import { copyPart, migrationPass } from "./object-steps.js";
import { migrationAmbiguous } from "../rules/migration-doubts.js";
import { objectsUnwritable } from "../rules/object-unwritable.js";
import { unchecked } from "../rules/unchecked.js";
import { stillUnrestored, unrestoredIn } from "../objects/recalls.js";
import type { ScannedCrd } from "../objects/types.js";
import type { Step } from "../step.js";

/** Rule 5: the steps for a CRD whose shipped copy is not ahead of the live one. */
export function onlyAdd(crd: ScannedCrd, context: PlanContext): Part {
  const { upgrade, scan } = crd;
  const { name, live, bridge, state, view } = upgrade;
  const { history, observed } = context;
  const steps: Step[] = [];
  const write = widen(crd, bridge, history);
  const change = describeChange(live.spec, bridge);
  if (differsFromLive(write, upgrade)) {
    const description = change ? `only add: ${change}` : "record this release";
    steps.push({ wave: "prepare", action: change ? "bridge" : "record", crd: name, description, write });
  }
  const copies = copyPart(crd, steps.length > 0, context);
  // After a rollback, values that were mapped go back too, unless another owner reads them. Nothing is deleted.
  const mode = state.kind === "rolled-back" && upgrade.others.length === 0 ? "bothShapes" : "copy";
  const pass = migrationPass(crd, mode, observed);
  const isLeft = hasTried(history, "migrate", name);
  if (pass && !isLeft) {
    steps.push({ wave: "objects", action: "migrate", crd: name, description: describePass(pass, scan), pass });
  }
  if (
    state.kind === "rolled-back" &&
    view?.migrator &&
    scan &&
    !equal(unrestoredIn(upgrade), stillUnrestored(crd, true)) &&
    !(pass && isLeft)
  ) {
    const description = "record that the migrations have run backwards";
    steps.push({
      wave: "finish",
      action: "record",
      crd: name,
      description,
      write: widen(crd, bridge, history, true),
    });
  }
  const unwritable = pass && copies.steps.length === 0 ? objectsUnwritable(crd, mode, false, observed) : [];
  return {
    steps: [...steps, ...copies.steps],
    findings: [...unchecked(crd), ...migrationAmbiguous(crd), ...copies.findings, ...unwritable],
    backup: pass && !isLeft ? { crds: [live], searches: [{ upgrade, all: false }] } : undefined,
  };
}
