import type { Crd } from "../model/crd.js";
import { childrenIn, isObject, own, quote, setOwn, type Json, type JsonObject } from "../model/json.js";
import { valueAt, type Path } from "../model/path.js";
import type { Manifest } from "./manifest.js";
import { validateCrd } from "./object-validators.js";
import { schemaFault } from "./schema-fault.js";

const API_VERSION = "apiextensions.k8s.io/v1";
const KIND = "CustomResourceDefinition";
const DNS_LABEL = /^[a-z](?:[-a-z\d]{0,61}[a-z\d])?$/;

/** Written by whatever deployed the CRD that a file was exported from. */
const FOREIGN_ANNOTATION =
  /^(?:kubectl\.kubernetes\.io\/last-applied-configuration|meta\.helm\.sh\/.*|argocd\.argoproj\.io\/tracking-id|postrenderer\.helm\.sh\/postrender-filename|crdlift\.dev\/record)$/;

/** True for a damaged CRD too: to skip one would be to take it for dropped from the release. */
export function looksLikeCrd(value: Json): boolean {
  if (!isObject(value)) return false;
  if (typeof value.kind === "string" && value.kind.toLowerCase() === KIND.toLowerCase()) return true;
  const isOfGroup = typeof value.apiVersion === "string" && value.apiVersion.startsWith("apiextensions.k8s.io/");
  return isOfGroup || (value.kind === undefined && valueAt(value, ["spec", "names", "plural"]) !== undefined);
}

/** The CRD as it is shipped: patched, checked, and without what a cluster or a generator added. */
export function toCrd(manifest: Manifest, patches: JsonObject): Crd {
  checkType(manifest);
  const name = valueAt(manifest.value, ["metadata", "name"]);
  const patch = typeof name === "string" ? own(patches, name) : undefined;
  const value: unknown = isObject(patch) ? mergePatch(manifest.value, patch) : manifest.value;
  if (!validateCrd(value)) throw schemaFault(manifest, validateCrd.errors);
  const { metadata, spec } = value;
  const crd: Crd = { apiVersion: API_VERSION, kind: KIND, metadata: { name: metadata.name }, spec };
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !FOREIGN_ANNOTATION.test(key));
  if (Object.keys(metadata.labels ?? {}).length > 0) crd.metadata.labels = metadata.labels;
  if (annotations.length > 0) crd.metadata.annotations = Object.fromEntries(annotations);
  for (const version of spec.versions) Object.assign(version, { served: !!version.served, storage: !!version.storage });
  checkRendered(manifest, crd);
  checkNames(manifest, crd);
  checkVersions(manifest, crd);
  return crd;
}

function checkType(manifest: Manifest): void {
  const { apiVersion, kind } = manifest.value as JsonObject;
  if (apiVersion === `${API_VERSION}beta1`) {
    const reason = `is ${apiVersion}, which Kubernetes stopped serving in 1.22; convert the CRD to ${API_VERSION}`;
    throw manifest.fault(["apiVersion"], reason);
  }
  if (apiVersion !== API_VERSION)
    throw manifest.fault(["apiVersion"], `must be ${API_VERSION}, not ${quote(apiVersion)}`);
  if (kind !== KIND) throw manifest.fault(["kind"], `must be ${KIND}, not ${quote(kind)}`);
}

/** RFC 7386. */
function mergePatch(target: Json | undefined, patch: Json): Json {
  if (!isObject(patch)) return patch;
  const merged = isObject(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null || value === undefined) delete merged[key];
    else setOwn<Json | undefined>(merged, key, mergePatch(own(merged, key), value));
  }
  return merged;
}

/** A quoted template is valid YAML. Schemas are left alone: `{{` is at home in a description, default or pattern. */
function checkRendered(manifest: Manifest, { metadata, spec }: Crd): void {
  const { annotations, ...identity } = metadata;
  const outsideSchemas = {
    metadata: identity,
    spec: { ...spec, versions: spec.versions.map(({ name }) => ({ name })) },
  };
  const path =
    findText(outsideSchemas, /\{\{/) ??
    findText({ metadata: { annotations } }, /\{\{-? ?(?:\$?\.(?:Values|Release|Chart)\b|include |template )/);
  if (path) throw manifest.fault(path, "holds an unrendered {{ }} template; render it first, or set it by a CRD patch");
}

function findText(value: Json | undefined, pattern: RegExp, at: Path = []): Path | undefined {
  if (typeof value === "string") return pattern.test(value) ? at : undefined;
  return childrenIn(value)
    .map(([key, member]) => findText(member, pattern, [...at, key]))
    .find(Boolean);
}

/** These names end up in URLs and file names. */
function checkNames(manifest: Manifest, { metadata, spec }: Crd): void {
  if (!DNS_LABEL.test(spec.names.plural)) {
    throw manifest.fault(
      ["spec", "names", "plural"],
      `must be a lower-case DNS label, not ${quote(spec.names.plural)}`,
    );
  }
  if (!/^[a-z\d][-a-z\d.]{0,251}[a-z\d]$/.test(spec.group)) {
    throw manifest.fault(["spec", "group"], `must be a lower-case domain name, not ${quote(spec.group)}`);
  }
  const expected = `${spec.names.plural}.${spec.group}`;
  if (metadata.name !== expected) {
    throw manifest.fault(
      ["metadata", "name"],
      `must be the plural and the group, ${expected}, not ${quote(metadata.name)}`,
    );
  }
  if (spec.scope !== "Namespaced" && spec.scope !== "Cluster") {
    throw manifest.fault(["spec", "scope"], `must be Namespaced or Cluster, not ${quote(spec.scope)}`);
  }
}

function checkVersions(manifest: Manifest, { spec: { versions } }: Crd): void {
  const seen = new Set<string>();
  for (const [i, { name }] of versions.entries()) {
    const path = ["spec", "versions", i, "name"];
    if (!DNS_LABEL.test(name)) throw manifest.fault(path, `must be a lower-case DNS label, not ${quote(name)}`);
    if (seen.has(name)) throw manifest.fault(path, `repeats ${name}`);
    seen.add(name);
  }
  const stored = versions.filter(({ storage }) => storage).length;
  if (stored !== 1) {
    throw manifest.fault(["spec", "versions"], `must have exactly one version with storage: true, not ${stored}`);
  }
}
