import { howToAllow } from "../../model/allowance.js";
import { crdNameOf } from "../../model/carried.js";
import { schemaOf, versionNamed } from "../../model/crd.js";
import { deployersOf, isOurs } from "../../model/deployer.js";
import type { Finding } from "../../model/finding.js";
import { formatLocation } from "../../model/input-error.js";
import { objectName, splitApiVersion, type KubeObject } from "../../model/kube.js";
import type { ObservedResource } from "../../model/observed.js";
import type { Release } from "../../model/release.js";
import type { PlanContext } from "../context.js";
import { judgeManifest } from "../objects/judge.js";

export function checkResource(resource: ObservedResource, release: Release, context: PlanContext): Finding[] {
  return [
    ...misfits(resource, release, context),
    ...ownedElsewhere(resource, context),
    ...namespaceMissing(resource, context),
  ];
}

function misfits(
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
  return judgeManifest(manifest, schemaOf(served), settings.kubernetes).map((finding) => ({
    ...finding,
    crd: crd.metadata.name,
  }));
}

function ownedElsewhere({ reference, live, abandoned }: ObservedResource, { observed }: PlanContext): Finding[] {
  const claims = live ? deployersOf(live.metadata, observed.self) : [];
  const other = claims.find(({ isNamed }) => isNamed);
  if (!reference || !live || !other || claims.some(isOurs) || abandoned) return [];
  const message = `is deployed by ${other.description}`;
  const remedy = `Give this release's resource another name. ${howToAllow("resource-owned")} takes it over.`;
  return [
    { code: "resource-owned", severity: "error", crd: crdNameOf(reference), object: objectName(live), message, remedy },
  ];
}

/** The chart's own templates may create the namespace between the phases. */
function namespaceMissing({ object, reference }: ObservedResource, { observed, settings }: PlanContext): Finding[] {
  const namespace = reference?.namespace;
  if (!reference || namespace === undefined || !observed.missingNamespaces.includes(namespace)) return [];
  const isCarried = observed.resources.shipped.some(
    (other) => other.object.kind === "Namespace" && other.object.metadata.name === namespace,
  );
  if (isCarried) return [];
  const mayCome =
    (settings.phase === "pre" || settings.beforeHelm) && object.metadata.annotations?.["crdlift.dev/phase"] !== "pre";
  return [
    {
      code: "namespace-missing",
      severity: mayCome ? "warning" : "error",
      crd: crdNameOf(reference),
      object: objectName({ metadata: reference }),
      message: `is to be in the namespace ${namespace}, which is missing`,
      remedy: "Create it, or have the chart do so.",
    },
  ];
}
