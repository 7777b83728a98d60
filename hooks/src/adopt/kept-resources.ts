import type { Draft, Log } from "../helm/draft.js";
import type { CrdName } from "../helm/partition.js";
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

/** For the library, which would carry one that shares a template with a CRD. */
export function noteKept({ files }: Draft, crds: readonly CrdName[], kept: KeptResources, log: Log): void {
  const names = kept === true ? ["*"] : crds.filter((crd) => keepsResource(crd, kept)).map(({ name }) => name);
  const head = "# The resources of these CRDs stay in the manifest.";
  files.set("crdlift/kept-resources.txt", Buffer.from([head, ...new Set(names), ""].join("\n")));
  log.findings.push(RESOURCES_KEPT);
}

const RESOURCES_KEPT: Finding = {
  code: "resources-kept",
  severity: "info",
  message: "a resource in the manifest needs its kind and version served before any hook runs",
  remedy:
    "Before a first install, or a release that brings a new kind, run `crdlift upgrade --phase pre` on the chart.",
};
