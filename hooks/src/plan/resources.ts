import { schemaOf, versionNamed } from "../model/crd.js";
import { ARGO_TRACKING, CARRIED_BY, deployerOf } from "../model/deployer.js";
import type { Finding } from "../model/finding.js";
import { formatLocation } from "../model/input-error.js";
import { equal } from "../model/json.js";
import { objectName, splitApiVersion, type KubeObject } from "../model/kube.js";
import type { CarriedReference, DepartedResource, ObservedResource } from "../model/observed.js";
import type { Release } from "../model/release.js";
import type { Step } from "../model/step.js";
import * as carried from "./carried.js";
import { isSpent, type Part, type PlanContext } from "./context.js";
import { isProtected } from "./hand-over.js";
import { judgeManifest } from "./judge.js";

/** The carried resources: checked and handed over in `pre`, applied and deleted in `post`. */
export function planResources(release: Release, context: PlanContext): Part {
  const { shipped, departed } = context.observed.resources;
  const applying = shipped.flatMap((resource) => shippedSteps(resource, context));
  const leaving = departed.flatMap((resource) => departedSteps(resource, context));
  const deleted = leaving.flatMap((step) => (step.action === "delete-resource" ? [step] : []));
  const findings = [
    ...shipped.flatMap((resource) => [
      ...checkResource(resource, release, context),
      ...ownedElsewhere(resource, context),
    ]),
    ...departed.filter(({ forbidden }) => forbidden).map(({ reference }) => deletionForbidden(reference)),
  ];
  const steps = [...(release.resources ? recordSteps(applying, context) : []), ...applying, ...leaving];
  const resources = deleted.map(({ reference, live }) => ({ reference, live }));
  const ofDeleted = context.observed.present.filter(({ course }) => deleted.some(({ crd }) => crd === course.name));
  const crds = ofDeleted.map(({ course }) => course.live);
  return { steps, findings, backup: resources.length > 0 ? { crds, resources } : undefined };
}

export function deletionForbidden(reference: CarriedReference): Finding {
  const crd = carried.crdNameOf(reference);
  const message = "is no longer carried, and stays: crdlift has no right to delete it";
  const remedy = `Add ${crd} to the chart's crdlift.retired if it is a CRD, or else a rule to crdlift.rbac.extraRules.`;
  return { code: "forbidden", severity: "warning", object: carried.describeReference(reference), message, remedy };
}

function shippedSteps({ object, reference, live }: ObservedResource, { observed, spent }: PlanContext): Step[] {
  if (reference === undefined) return [];
  const { self, present } = observed;
  const [crd, name] = [carried.crdNameOf(reference), carried.describeReference(reference)];
  const common = { crd, object: name, reference };
  const { "crdlift.dev/phase": phase, "crdlift.dev/wait": condition } = object.metadata.annotations ?? {};
  const steps: Step[] = [];

  const deployer = live && deployerOf(live.metadata, self);
  const annotations = live?.metadata.annotations ?? {};
  if (live && deployer?.ours && (!isProtected(annotations) || ARGO_TRACKING in annotations)) {
    const description = `take ${name} over from ${deployer.description}`;
    steps.push({ ...common, stage: "prepare", action: "hand-over", live, description });
  }
  const manifest = carried.markedManifest(object, reference, self);
  const applies = (steps.length > 0 || !carried.isApplied(manifest, live)) && !isSpent(spent, "apply-resource", name);
  if (applies) {
    const course = present.find((other) => other.course.name === crd)?.course;
    const work = {
      action: "apply-resource",
      manifest,
      manager: carried.managerFor(self),
      isNew: !live,
      course,
    } as const;
    const description = `${live ? "apply" : "create"} ${name}`;
    steps.push({ ...common, ...work, stage: phase === "pre" ? "prepare" : "resources", description });
  }
  if (condition && (applies || !carried.meetsCondition(live, condition))) {
    const description = `wait until ${name} is ${condition}`;
    steps.push({
      ...common,
      stage: phase === "pre" ? "prepare" : "finish",
      action: "wait-condition",
      condition,
      description,
    });
  }
  return steps.filter(({ action }) => !isSpent(spent, action, name));
}

function departedSteps(resource: DepartedResource, { observed: { self, revisions }, spent }: PlanContext): Step[] {
  const { reference, live } = resource;
  const action = carried.fateOf(resource, self, revisions);
  const name = carried.describeReference(reference);
  if (action === "forget" || live === undefined || isSpent(spent, action, name)) return [];
  const description = action === "hand-back" ? `stop carrying ${name}, which stays` : `delete ${name}`;
  const templated = carried.asTemplated(reference, self, revisions);
  const crd = carried.crdNameOf(reference);
  return [{ stage: "resources", action, crd, object: name, reference, live, templated, description }];
}

/** An object is listed before it is made, and until it has gone, so that no crash orphans one. */
function recordSteps(applying: Step[], { observed, spent }: PlanContext): Step[] {
  const { self, revisions, resources } = observed;
  const remaining = resources.departed.filter((at) => at.forbidden || carried.fateOf(at, self, revisions) !== "forget");
  const references = [...resources.shipped, ...remaining].flatMap(({ reference }) => reference ?? []);
  if (self.release === undefined || equal(references, resources.recorded) || isSpent(spent, "record-resources", "")) {
    return [];
  }
  const isEarly = applying.some(({ action, stage }) => action === "apply-resource" && stage === "prepare");
  const description = "record the resources that the release carries";
  return [{ stage: isEarly ? "prepare" : "resources", action: "record-resources", references, description }];
}

function checkResource(
  { object, reference, location }: ObservedResource,
  release: Release,
  { settings }: PlanContext,
): Finding[] {
  const { group, version } = splitApiVersion(object.apiVersion);
  const ofGroup = release.crds.map(({ crd }) => crd).filter(({ spec }) => spec.group === group);
  const crd = ofGroup.find(({ spec }) => spec.names.kind === object.kind);
  const served = crd && versionNamed(crd.spec, version);
  if (reference === undefined || (crd && !served?.served)) {
    // Another hook, or the chart's templates, may yet bring a kind of another group.
    const severity = settings.phase === "pre" && ofGroup.length === 0 ? "warning" : "error";
    const message = `${object.kind} of ${object.apiVersion} is neither shipped nor served (${formatLocation(location)})`;
    const remedy = "Correct its apiVersion and kind, or ship its CRD.";
    return [
      { code: "resource-unknown", severity, crd: crd?.metadata.name, object: objectName(object), message, remedy },
    ];
  }
  if (!crd || !served) return [];
  const manifest: KubeObject = { ...object, metadata: { ...object.metadata, namespace: reference.namespace } };
  if (served.subresources?.status) delete manifest.status;
  return judgeManifest(manifest, schemaOf(served)).map((finding) => ({ ...finding, crd: crd.metadata.name }));
}

function ownedElsewhere(
  { reference, live, abandoned }: ObservedResource,
  { observed: { self } }: PlanContext,
): Finding[] {
  const deployer = live && deployerOf(live.metadata, self);
  if (!reference || !deployer || deployer.ours || abandoned || deployer.description === deployer.tool) return [];
  if (live.metadata.annotations?.[CARRIED_BY] === carried.carrierOf(self)) return [];
  return [
    {
      code: "resource-owned",
      severity: "error",
      crd: carried.crdNameOf(reference),
      object: objectName(live),
      message: `is deployed by ${deployer.description}`,
      remedy: "Give this release's resource another name. `--allow resource-owned` takes it over.",
    },
  ];
}
