import { isObject, quote, type Json } from "../model/json.js";
import type { CarriedResource } from "../model/release.js";
import { looksLikeCrd } from "./crd.js";
import type { Manifest } from "./manifest.js";
import { validateResource } from "./object-validators.js";
import { schemaFault } from "./schema-fault.js";

/** What an API server adds to an object, and refuses in an apply. */
const SERVER_FIELDS = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];

/** False for the kinds that share a folder with resources and are not to be applied. */
export function looksLikeResource(value: Json): boolean {
  if (!isObject(value)) return true;
  const isKustomization = value.kind === "Kustomization" ? !isObject(value.spec) : !value.kind && "resources" in value;
  return !isKustomization && value.apiVersion !== "crdlift.dev/v1" && !looksLikeCrd(value);
}

export function toResource(manifest: Manifest): CarriedResource {
  if (!isObject(manifest.value)) throw manifest.fault([], "is not a Kubernetes object");
  const object: unknown = manifest.value;
  if (!validateResource(object)) throw schemaFault(manifest, validateResource.errors);
  for (const field of ["name", "namespace"] as const) {
    const text = object.metadata[field] ?? "";
    if (text.includes("{{")) throw manifest.fault(["metadata", field], "holds an unrendered {{ }} template");
    if (/^\.\.?$|[/%]/.test(text)) throw manifest.fault(["metadata", field], `${quote(text)} is not a valid name`);
  }
  if (!/^(?:[a-z\d][-a-z\d.]*\/)?[a-z][-a-z\d]*$/.test(object.apiVersion)) {
    throw manifest.fault(["apiVersion"], `must be like example.com/v1, not ${quote(object.apiVersion)}`);
  }
  for (const field of SERVER_FIELDS) Reflect.deleteProperty(object.metadata, field);
  delete object.metadata.annotations?.["kubectl.kubernetes.io/last-applied-configuration"];
  if (object.metadata.namespace === "") delete object.metadata.namespace;
  return { object, location: manifest.location };
}
