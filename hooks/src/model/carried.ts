import { isObject } from "./json.js";
import { objectName, splitApiVersion, type Condition, type KubeObject } from "./kube.js";
import { valueAt } from "./path.js";
import type { Identity } from "./settings.js";

export const APPLIED = "crdlift.dev/applied";

export interface ObjectReference {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
}

/** An entry in the inventory: the list of what a release carries. */
export interface CarriedReference extends ObjectReference {
  plural: string;
  /** The manifest itself asked never to be deleted. */
  keep?: boolean;
  /** It has left the chart, and stays for lack of a permission. That holds up no uninstall. */
  isLeftOver?: boolean;
}

export function carrierOf({ namespace, release, scope }: Identity): string {
  return [namespace, release, scope].filter(Boolean).join("/");
}

/** `Widget team-a/big`. */
export function describeReference(reference: ObjectReference): string {
  return `${reference.kind} ${objectName({ metadata: reference })}`;
}

export function crdNameOf({ apiVersion, plural }: Pick<CarriedReference, "apiVersion" | "plural">): string {
  return [plural, splitApiVersion(apiVersion).group].filter(Boolean).join(".");
}

/** Whatever the version. A manifest may leave its namespace out. */
export function sameObject(a: ObjectReference, b: ObjectReference, defaultNamespace?: string): boolean {
  const sameNamespace =
    a.namespace === b.namespace || ((a.namespace ?? b.namespace) === defaultNamespace && !(a.namespace && b.namespace));
  const group = ({ apiVersion }: ObjectReference): string => splitApiVersion(apiVersion).group;
  return a.kind === b.kind && a.name === b.name && group(a) === group(b) && sameNamespace;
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
