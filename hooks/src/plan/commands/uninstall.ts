import { crdNameOf } from "../../model/carried.js";
import { equal } from "../../model/json.js";
import type { DepartedCrd } from "../../model/observed.js";
import { cleanupForbidden } from "../../model/refusals.js";
import { sameHook } from "../../model/settings.js";
import { inOrder, withBackup } from "../assemble.js";
import { NOTHING, type Part, type PlanContext } from "../context.js";
import { hasTried } from "../../model/run-history.js";
import { planDepartedResource } from "../resources/departed-resources.js";
import { crdInUse, disowning, emptinessClaim, ownerClaims, pruning } from "../crds/prune.js";
import { decideRemoval } from "../removal/gate.js";
import type { Plan, Step } from "../step.js";

/** Deletes what a release carries, while its operator can still finalise it. CRDs stay, unless they may go and can. */
export function planUninstall(deleteCrds: boolean, context: PlanContext): Plan {
  const { observed, history } = context;
  const { departed, inventory } = observed.resources;
  const resources = departed.toReversed().map((resource) => planDepartedResource(resource, context));
  const deleted = resources
    .flatMap(({ backup }) => backup?.resources ?? [])
    .map(({ reference }) => crdNameOf(reference));
  const ofDeleted = observed.departed.flatMap(({ metadata, live }) =>
    live && deleted.includes(metadata.name) ? [live] : [],
  );
  const references = departed.filter(({ forbidden }) => forbidden).map(({ reference }) => reference);
  const description = "record that the release carries nothing";
  const forgetting: Step[] =
    equal(references, inventory) || hasTried(history, "record-resources")
      ? []
      : [{ wave: "resources", action: "record-resources", references, description }];
  const parts = [
    ...resources,
    { steps: forgetting, findings: [], backup: ofDeleted.length > 0 ? { crds: ofDeleted } : undefined },
    ...observed.departed.map((crd) => planCrd(crd, deleteCrds, context)),
  ];
  const steps = withBackup(inOrder(parts.flatMap((part) => part.steps)), parts, [], context);
  return { steps, later: [], findings: parts.flatMap(({ findings }) => findings) };
}

function planCrd(crd: DepartedCrd, deleteCrds: boolean, context: PlanContext): Part {
  const { observed, history } = context;
  const { name, deletionTimestamp } = crd.metadata;
  if (crd.forbidden) return { steps: [], findings: [cleanupForbidden(name)] };
  if (deletionTimestamp || hasTried(history, "prune", name)) return NOTHING;
  const steps = crd.record.owners.some((owner) => sameHook(owner, observed.self)) ? disowning(name, context) : [];
  const verdict = decideRemoval([...ownerClaims(crd, observed), emptinessClaim(crd, context)]);
  if (verdict.kind === "keep") {
    return {
      steps,
      findings: [{ ...crdInUse(name, "stays", verdict.holds[0]), severity: deleteCrds ? "warning" : "info" }],
    };
  }
  if (deleteCrds) return pruning(crd, verdict.evidence);
  return {
    steps,
    findings: [
      {
        code: "crd-kept",
        severity: "info",
        crd: name,
        message: "stays: --delete-crds (chart value crdlift.deleteCrds) was not given",
      },
    ],
  };
}
