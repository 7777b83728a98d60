import type { CrdSpec } from "../model/crd.js";
import { splitApiVersion } from "../model/kube.js";

export interface Resource {
  group: string;
  version: string;
  plural: string;
}

export const CRDS: Resource = { group: "apiextensions.k8s.io", version: "v1", plural: "customresourcedefinitions" };
export const CONFIG_MAPS: Resource = { group: "", version: "v1", plural: "configmaps" };
export const LEASES: Resource = { group: "coordination.k8s.io", version: "v1", plural: "leases" };
export const NAMESPACES: Resource = { group: "", version: "v1", plural: "namespaces" };
export const PODS: Resource = { group: "", version: "v1", plural: "pods" };
export const SECRETS: Resource = { group: "", version: "v1", plural: "secrets" };

export function resourceOf(spec: CrdSpec, version: string): Resource {
  return { group: spec.group, version, plural: spec.names.plural };
}

export function resourceAt(apiVersion: string, plural: string): Resource {
  return { ...splitApiVersion(apiVersion), plural };
}

export function groupPath({ group, version }: Omit<Resource, "plural">): string {
  return group === "" ? `/api/${segment(version)}` : `/apis/${segment(group)}/${segment(version)}`;
}

/** A collection, or with a name one object. */
export function pathOf(resource: Resource, target: { namespace?: string; name?: string } = {}): string {
  const namespace = target.namespace ? `/namespaces/${segment(target.namespace)}` : "";
  const name = target.name === undefined ? "" : `/${segment(target.name)}`;
  return `${groupPath(resource)}${namespace}/${segment(resource.plural)}${name}`;
}

export function crdPath(name: string): string {
  return pathOf(CRDS, { name });
}

function segment(text: string): string {
  if (text === "" || text === "." || text === "..") throw new Error(`"${text}" is not a Kubernetes name`);
  return encodeURIComponent(text);
}
