import { COPIED_ANNOTATION } from "../../migration/base.js";
import { admissionFor } from "../../model/admission.js";
import {
  APPLIED,
  carrierOf,
  crdNameOf,
  describeReference,
  meetsCondition,
  type CarriedReference,
} from "../../model/carried.js";
import { ARGO_TRACKING, CARRIED_BY, deployersOf, isOurs } from "../../model/deployer.js";
import { equal } from "../../model/json.js";
import { splitApiVersion } from "../../model/kube.js";
import type { ObservedResource } from "../../model/observed.js";
import { isProtected, protection } from "../../model/protection.js";
import type { Release } from "../../model/release.js";
import { WAVES, type Wave } from "../../model/step.js";
import { isApplied, managerFor, markedManifest } from "./carried.js";
import { type Part, type PlanContext } from "../context.js";
import { hasTried } from "../../model/run-history.js";
import { olderOwners } from "../assess/older-owners.js";
import { planDepartedResource, stillListed } from "./departed-resources.js";
import { passOver } from "../crds/object-steps.js";
import { operatorsOf } from "../rollout-steps.js";
import { checkResource } from "../rules/resource-checks.js";
import type { ScannedCrd } from "../objects/types.js";
import type { Step, StepOf } from "../step.js";

/** The carried resources: checked and handed over in `pre`, applied and deleted in `post`. */
export function planResources(release: Release, crds: ScannedCrd[], crdSteps: Step[], context: PlanContext): Part {
  const { shipped, departed } = context.observed.resources;
  const applying = shipped.flatMap((resource) => shippedSteps(resource, crds, crdSteps, context));
  const leaving = departed.map((resource) => planDepartedResource(resource, context));
  const resources = leaving.flatMap(({ backup }) => backup?.resources ?? []);
  const ofDeleted = crds.filter(({ upgrade }) =>
    resources.some(({ reference }) => crdNameOf(reference) === upgrade.name),
  );
  return {
    steps: [
      ...(release.resources ? inventorySteps(applying, context) : []),
      ...applying,
      ...leaving.flatMap(({ steps }) => steps),
    ],
    findings: [
      ...shipped.flatMap((resource) => checkResource(resource, release, context)),
      ...leaving.flatMap(({ findings }) => findings),
    ],
    backup: resources.length > 0 ? { crds: ofDeleted.map(({ upgrade }) => upgrade.live), resources } : undefined,
  };
}

function shippedSteps(resource: ObservedResource, crds: ScannedCrd[], crdSteps: Step[], context: PlanContext): Step[] {
  const { object, reference, live } = resource;
  if (reference === undefined) return [];
  const { observed, history } = context;
  const { self } = observed;
  const [crd, name] = [crdNameOf(reference), describeReference(reference)];
  const common = { crd, object: name, reference };
  const { "crdlift.dev/phase": phase, "crdlift.dev/wait": condition } = object.metadata.annotations ?? {};
  const steps: Step[] = [];

  // Rule 9: before the deployer sees that the object has left its manifest, and whoever seems to own it.
  const annotations = live?.metadata.annotations ?? {};
  if (live && (!isProtected(annotations) || ARGO_TRACKING in annotations)) {
    const claims = deployersOf(live.metadata, self);
    const from = (claims.find(isOurs) ?? claims[0])?.description;
    const carrier = self.release === undefined ? undefined : carrierOf(self);
    const changes = { ...protection(annotations, claims), [ARGO_TRACKING]: undefined, [CARRIED_BY]: carrier };
    const description = `take ${name} over${from ? ` from ${from}` : ""}`;
    steps.push({ ...common, wave: "prepare", action: "hand-over", live, annotations: changes, description });
  }
  const manifest = markedManifest(object, reference, self);
  const applies = (steps.length > 0 || !isApplied(manifest, live)) && !hasTried(history, "apply-resource", name);
  if (applies) {
    const { group } = splitApiVersion(reference.apiVersion);
    steps.push({
      ...common,
      wave: phase === "pre" ? "prepare" : waveOf(crd, crdSteps, context),
      action: "apply-resource",
      description: `${live ? "apply" : "create"} ${name}`,
      manifest,
      manager: managerFor(self),
      isNew: !live,
      inherits: live !== undefined && (!(APPLIED in annotations) || COPIED_ANNOTATION in annotations),
      admission: admissionFor(observed.admission, group, reference.plural),
      dryRun: dryRunOf(reference, phase === "pre", crds, crdSteps, context),
      pass: live && phase !== "pre" ? finishingPass(crd, crds, context) : undefined,
    });
  }
  if (condition && (applies || !meetsCondition(live, condition))) {
    const description = `wait until ${name} is ${condition}`;
    steps.push({
      ...common,
      wave: phase === "pre" ? "prepare" : "finish",
      action: "wait-condition",
      condition,
      description,
    });
  }
  return steps.filter(({ action }) => !hasTried(history, action, name));
}

/** A new operator that starts on the old resource would roll its operands out twice, so it waits for no other workload. */
function waveOf(crd: string, crdSteps: Step[], { observed }: PlanContext): Wave {
  const awaitsCrd = crdSteps.some((step) => step.crd === crd && step.wave === "convert" && "write" in step);
  return operatorsOf(crd, observed).length > 0 && !awaitsCrd ? "early-resources" : "resources";
}

/** A kind that this release ships is judged by the new operator's webhook, so the old one's refusal only warns. */
function dryRunOf(
  reference: CarriedReference,
  isEarly: boolean,
  crds: ScannedCrd[],
  crdSteps: Step[],
  { settings, observed }: PlanContext,
): StepOf<"apply-resource">["dryRun"] {
  const crd = crdNameOf(reference);
  if (observed.missingNamespaces.includes(reference.namespace ?? "")) return undefined;
  const own = crdSteps.filter((step) => step.crd === crd);
  if (own.some(({ action }) => ["create", "bridge", "apply", "switch-conversion"].includes(action))) return undefined;
  const isShipped = crds.some(({ upgrade }) => upgrade.name === crd);
  if (!isShipped || isEarly) return "error";
  // Its rollout, or its migration, is yet to come.
  return settings.phase === "pre" || observed.workloads?.length || own.length > 0 ? "warning" : "error";
}

/** Nobody owns a copied field until the move is finished, and until then no apply could remove it. */
function finishingPass(name: string, crds: ScannedCrd[], { observed }: PlanContext): StepOf<"apply-resource">["pass"] {
  const upgrade = crds.find((crd) => crd.upgrade.name === name)?.upgrade;
  if (!upgrade?.view?.migrator || upgrade.state.kind === "contested" || olderOwners(upgrade).length > 0)
    return undefined;
  return { ...passOver(upgrade, observed), mode: "finish", changesStatus: true };
}

/** An object is listed before it is made. */
function inventorySteps(applying: Step[], { observed, history }: PlanContext): Step[] {
  const { self, resources } = observed;
  const references = [...resources.shipped.flatMap(({ reference }) => reference ?? []), ...stillListed(observed)];
  if (self.release === undefined || equal(references, resources.inventory) || hasTried(history, "record-resources")) {
    return [];
  }
  const first = WAVES.find((wave) => applying.some((step) => step.action === "apply-resource" && step.wave === wave));
  const description = "record the resources that the release carries";
  return [{ wave: first ?? "resources", action: "record-resources", references, description }];
}
