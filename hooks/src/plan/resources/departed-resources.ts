import { ownsField } from "../../migration/ownership.js";
import { APPLIED, crdNameOf, describeReference, type CarriedReference } from "../../model/carried.js";
import { CARRIED_BY, toolOf } from "../../model/deployer.js";
import type { KubeObject } from "../../model/kube.js";
import type { DepartedResource, Observed } from "../../model/observed.js";
import { withoutProtection } from "../../model/protection.js";
import { deletionForbidden } from "../../model/refusals.js";
import { asTemplated, fateOf, managerFor } from "./carried.js";
import { NOTHING, type Part, type PlanContext } from "../context.js";
import { hasTried } from "../../model/run-history.js";
import { withoutNulls } from "../prepare.js";
import type { Hold } from "../removal/gate.js";
import type { CarriedObject, Step, StepOf } from "../step.js";

/** An object that the release no longer carries is deleted, or left to whoever has a claim on it. */
export function planDepartedResource(resource: DepartedResource, { observed, history }: PlanContext): Part {
  const { reference, live, forbidden } = resource;
  if (forbidden) return { steps: [], findings: [deletionForbidden(reference)] };
  const verdict = fateOf(resource, observed);
  if (verdict === undefined || live === undefined) return NOTHING;
  const object = describeReference(reference);
  const common = { wave: "resources", crd: crdNameOf(reference), object, reference, live } as const;
  if (verdict.kind === "remove") {
    if (resource.isUndeletable && (reference.isLeftOver || !observed.isUninstall))
      return { steps: [], findings: [deletionForbidden(reference)] };
    if (hasTried(history, "delete-resource", object)) return NOTHING;
    const step: Step = {
      ...common,
      action: "delete-resource",
      evidence: verdict.evidence,
      description: `delete ${object}`,
    };
    return {
      steps: [step],
      findings: [],
      backup: live.metadata.deletionTimestamp ? undefined : { resources: [{ reference, live }] },
    };
  }
  if (hasTried(history, "hand-back", object)) return NOTHING;
  const { holds } = verdict;
  const description = `stop carrying ${object}, which stays: ${holds[0].description}`;
  const message = `is no longer carried, and stays: ${holds[0].description}`;
  const remedy = "If no deployer has taken it back, delete it by hand.";
  return {
    steps: [{ ...common, action: "hand-back", description, ...handBack({ reference, live }, holds, observed) }],
    findings: holds.every(isDoubt) ? [{ code: "resource-kept", severity: "warning", object, message, remedy }] : [],
  };
}

/** The inventory has an object until it has gone, so that no crash orphans one. */
export function stillListed(observed: Observed): CarriedReference[] {
  const remaining = observed.resources.departed.filter((at) => at.forbidden || fateOf(at, observed) !== undefined);
  return remaining.map(({ reference, isUndeletable }) =>
    isUndeletable ? { ...reference, isLeftOver: true } : reference,
  );
}

function isDoubt({ whose }: Hold): boolean {
  return whose === "unknown";
}

function handBack(
  { reference, live }: CarriedObject,
  holds: Hold[],
  observed: Observed,
): Pick<StepOf<"hand-back">, "annotations" | "heir"> {
  const { annotations, managedFields = [] } = live.metadata;
  const templated = asTemplated(reference, observed);
  const applier = managedFields.find((entry) => ownsField(entry, ["f:metadata", "f:annotations", `f:${APPLIED}`]));
  const theirs = managedFields.filter((entry) => entry !== applier && toolOf(entry) !== undefined);
  const isTheirs = (key: string): boolean =>
    templated?.metadata.annotations?.[key] !== undefined ||
    theirs.some((entry) => ownsField(entry, ["f:metadata", "f:annotations", `f:${key}`]));
  const unprotected = reference.keep
    ? []
    : Object.entries(withoutProtection(annotations)).filter(([key]) => !isTheirs(key));
  const changes = { ...Object.fromEntries(unprotected), [CARRIED_BY]: undefined, [APPLIED]: undefined };
  if (templated) {
    // Helm 3 takes an existing custom resource into its manifest without writing what the manifest says.
    const metadata = { ...templated.metadata, uid: live.metadata.uid };
    const manifest = withoutNulls({ ...templated, metadata }, undefined) as KubeObject;
    return { annotations: changes, heir: { manager: managerFor(observed.self), manifest } };
  }
  const manager = theirs.at(-1)?.manager ?? (holds.every(isDoubt) ? observed.self.helm?.manager : undefined);
  return { annotations: changes, heir: manager === undefined ? undefined : { manager } };
}
