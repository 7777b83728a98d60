import { APPLIED, carrierOf, sameObject, type CarriedReference } from "../../model/carried.js";
import {
  ARGO_TRACKING,
  CARRIED_BY,
  deployersOf,
  HELM_NAME,
  HELM_NAMESPACE,
  isOurs,
  type Self,
} from "../../model/deployer.js";
import { digest, equal, isObject, own } from "../../model/json.js";
import type { KubeObject, Metadata } from "../../model/kube.js";
import type { DepartedResource, Observed } from "../../model/observed.js";
import { withEntries } from "../../model/patch.js";
import { protection } from "../../model/protection.js";
import type { Identity } from "../../model/settings.js";
import { hiddenRevisions } from "../removal/claims.js";
import { cleared, decideRemoval, type Hold, type Verdict } from "../removal/gate.js";

type Known = Pick<Observed, "self" | "revisions" | "isUninstall">;

/** A server-side Helm can take an object back into its manifest only from a manager of its own name. */
export function managerFor({ helm }: Self): string {
  return helm?.manager ?? "crdlift";
}

/** Helm takes an existing object into a release only if it has these. */
function withHelmMarks(metadata: Metadata, { release, namespace }: Identity): Metadata {
  const labels = withEntries(metadata.labels, { "app.kubernetes.io/managed-by": "Helm" });
  return {
    ...metadata,
    labels,
    annotations: withEntries(metadata.annotations, { [HELM_NAME]: release, [HELM_NAMESPACE]: namespace }),
  };
}

/** The manifest as it is applied. Helm's marks let a later chart template it again. */
export function markedManifest(object: KubeObject, { namespace }: CarriedReference, self: Self): KubeObject {
  const { labels, annotations, ...rest } = self.helm ? withHelmMarks(object.metadata, self) : object.metadata;
  const carrier = self.release === undefined ? undefined : carrierOf(self);
  const marks = { ...protection(annotations), [ARGO_TRACKING]: undefined, [CARRIED_BY]: carrier, [APPLIED]: undefined };
  const metadata = {
    ...rest,
    namespace,
    labels: withEntries(labels, {}),
    annotations: withEntries(annotations, marks),
  };
  const marked = { ...object, metadata };
  return { ...marked, metadata: { ...metadata, annotations: { ...metadata.annotations, [APPLIED]: digest(marked) } } };
}

/** The object as the release's newest revision templates it, with the marks that Helm adds. */
export function asTemplated(reference: CarriedReference, { self, revisions }: Known): KubeObject | undefined {
  const manifest = revisions?.at(-1)?.objects.find((object) => sameObject(object, reference, self.namespace))?.manifest;
  if (manifest === undefined) return undefined;
  return { ...manifest, metadata: { ...withHelmMarks(manifest.metadata, self), namespace: reference.namespace } };
}

/** Whether an apply would change nothing: the digest says that no field has left, and the rest that none has drifted. */
export function isApplied(manifest: KubeObject, live: KubeObject | undefined): boolean {
  // A Secret's stringData is never read back.
  const compared = { ...manifest, apiVersion: undefined, status: undefined, stringData: undefined };
  return live !== undefined && !live.metadata.deletionTimestamp && isWithin(compared, live);
}

/** The server adds defaults, drops nulls and empty values, and lets others add to a keyed list. */
function isWithin(part: unknown, whole: unknown): boolean {
  if (part === null || part === undefined) return true;
  if (Array.isArray(part)) {
    if (!Array.isArray(whole)) return whole === undefined && part.length === 0;
    return part.length === whole.length && part.every((item, i) => isWithin(item, whole[i]));
  }
  if (!isObject(part)) return equal(part, whole);
  if (whole !== undefined && !isObject(whole)) return false;
  return Object.entries(part).every(([key, member]) => isWithin(member, own(whole, key)));
}

/** Whether an object that the release no longer carries may be deleted; undefined once it is gone, or another's. */
export function fateOf({ reference, live }: DepartedResource, known: Known): Verdict | undefined {
  const { self, revisions } = known;
  if (live?.metadata.annotations?.[CARRIED_BY] !== carrierOf(self)) return undefined;
  const keeps = (description: string): Hold => ({ whose: "another", description });
  const deployers = deployersOf(live.metadata, self).map((claim): Hold => {
    // The first apply left no other manager, and only Helm's marks. Any more are from a deployer that sends it again.
    if (claim.tool === "Argo CD" || claim.tool === "Flux" || !isOurs(claim))
      return keeps(`${claim.description} has it`);
    const isHidden = claim.tool === "Helm" && !self.helm?.storage && !known.isUninstall;
    return isHidden ? hiddenRevisions(known, "have it") : cleared("this release carried it");
  });
  const isTemplated = revisions?.at(-1)?.objects.some((object) => sameObject(object, reference, self.namespace));
  return decideRemoval([
    reference.keep ? keeps("its manifest asked never to be deleted") : cleared("its manifest did not ask to be kept"),
    isTemplated ? keeps("the chart's templates/ folder has it") : cleared("no Helm manifest has it"),
    ...deployers,
    ...(revisions === undefined ? [hiddenRevisions(known, "have it")] : []),
  ]);
}
