import type { CrdName } from "../helm/crd-templates.js";
import type { Finding } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import { quote } from "../model/json.js";

/** The kinds whose resources stay in the deployer's manifest, or true for all. */
export type KeptResources = true | string[];

export function keepsResource({ name, group, kind }: CrdName, kept: KeptResources = []): boolean {
  const names = [name, kind, `${kind}.${group}`].map((text) => text.toLowerCase());
  return kept === true || kept.some((text) => names.includes(text.toLowerCase()));
}

export function checkKeptKinds(crds: readonly CrdName[], kept: KeptResources = []): void {
  const unknown = kept === true ? undefined : kept.find((text) => !crds.some((crd) => keepsResource(crd, [text])));
  if (unknown !== undefined)
    throw new InputError(`--keep-resources: ${quote(unknown)} is the kind of none of the CRDs`);
}

export const RESOURCES_KEPT: Finding = {
  code: "resources-kept",
  severity: "info",
  message: "a resource in the manifest needs its kind and version served before any hook runs",
  remedy:
    "Before a first install, or a release that brings a new kind, run `crdlift upgrade --phase pre` on the chart.",
};
