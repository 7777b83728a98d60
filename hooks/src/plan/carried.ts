import { ARGO_TRACKING, CARRIED_BY, HELM_NAME, HELM_NAMESPACE, toolOf, type Self } from "../model/deployer.js";
import { digest, equal, isObject, own } from "../model/json.js";
import { objectName, splitApiVersion, type Condition, type KubeObject, type Metadata } from "../model/kube.js";
import type { CarriedReference, DepartedResource, HelmRevision, ObjectReference } from "../model/observed.js";
import { withEntries } from "../model/patch.js";
import { valueAt } from "../model/path.js";
import type { Identity } from "../model/settings.js";
import { protection } from "./hand-over.js";

export const APPLIED = "crdlift.dev/applied";

export function carrierOf({ namespace, release, scope }: Identity): string {
  return [namespace, release, scope].filter(Boolean).join("/");
}

/** `Widget team-a/big`. */
export function describeReference(reference: ObjectReference): string {
  return `${reference.kind} ${objectName({ metadata: reference })}`;
}

export function crdNameOf({ apiVersion, plural }: CarriedReference): string {
  return [plural, splitApiVersion(apiVersion).group].filter(Boolean).join(".");
}

/** Whatever the version. A manifest may leave its namespace out. */
export function sameObject(a: ObjectReference, b: ObjectReference, defaultNamespace?: string): boolean {
  const sameNamespace =
    a.namespace === b.namespace || ((a.namespace ?? b.namespace) === defaultNamespace && !(a.namespace && b.namespace));
  const group = ({ apiVersion }: ObjectReference): string => splitApiVersion(apiVersion).group;
  return a.kind === b.kind && a.name === b.name && group(a) === group(b) && sameNamespace;
}

/** Helm 4 can take an object back into its manifest only from a manager of its own name. */
export function managerFor({ helm }: Self): string {
  return helm ? "helm" : "crdlift";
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
  const marks = { ...protection(annotations), [CARRIED_BY]: carrier, [APPLIED]: undefined };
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
export function asTemplated(
  reference: CarriedReference,
  self: Identity,
  revisions: readonly HelmRevision[] | undefined,
): KubeObject | undefined {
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

/** `Ready`, or `Degraded=False`. A condition from before the last change doesn't count. */
export function meetsCondition(object: KubeObject | undefined, condition: string): boolean {
  const [type = "", status = "True"] = condition.toLowerCase().split("=");
  const found = conditionsOf(object).find((other) => String(other.type).toLowerCase() === type);
  const seen = found?.observedGeneration ?? valueAt(object, ["status", "observedGeneration"]);
  const isCurrent = typeof seen !== "number" || seen >= (object?.metadata.generation ?? 0);
  return isCurrent && String(found?.status).toLowerCase() === status.toLowerCase();
}

export function conditionsOf(object: KubeObject | undefined): Condition[] {
  const conditions = valueAt(object, ["status", "conditions"]);
  return Array.isArray(conditions) ? (conditions.filter(isObject) as Condition[]) : [];
}

/** What becomes of an object that the release carried and no longer does. */
export function fateOf(
  { reference, live }: DepartedResource,
  self: Identity,
  revisions: readonly HelmRevision[] | undefined,
): "forget" | "hand-back" | "delete-resource" {
  if (live?.metadata.annotations?.[CARRIED_BY] !== carrierOf(self)) return "forget";
  const { annotations = {}, managedFields = [] } = live.metadata;
  const isInHelm = revisions?.at(-1)?.objects.some((object) => sameObject(object, reference, self.namespace)) ?? false;
  const isInArgo = ARGO_TRACKING in annotations || managedFields.some((entry) => toolOf(entry) === "Argo CD");
  return isInHelm || isInArgo || reference.keep ? "hand-back" : "delete-resource";
}
