import type { Schema } from "../../model/crd.js";
import { quoteValue } from "../../model/hidden.js";
import { canonical, isObject, own, type Json, type JsonObject } from "../../model/json.js";
import { valueAt } from "../../model/path.js";
import type { Violation } from "../../model/violation.js";
import { FORMATS } from "./formats.js";
import { violation } from "./keywords.js";

/** Items that repeat in a list of type `set`, or whose keys repeat in one of type `map`. */
export function duplicates(list: Json[], schema: Schema): Violation[] {
  const type = schema["x-kubernetes-list-type"];
  if ((type !== "set" && type !== "map") || list.length < 2) return [];
  const keys = type === "map" ? (schema["x-kubernetes-list-map-keys"] ?? []) : undefined;
  const seen = new Set<string>();
  return list.flatMap((item, i) => {
    const identity = keys && isObject(item) ? Object.fromEntries(keys.map((key) => [key, own(item, key)])) : item;
    const text = canonical(identity);
    if (seen.has(text)) return violation("x-kubernetes-list-type", keys ?? type, `repeats ${quoteValue(identity)}`, i);
    seen.add(text);
    return [];
  });
}

/** The scale subresource puts bounds of its own on the fields that it names. */
export function scaleViolations(object: JsonObject, scale: JsonObject): Violation[] {
  return [scale.specReplicasPath, scale.statusReplicasPath].flatMap((jsonPath) => {
    const path = typeof jsonPath === "string" ? jsonPath.split(".").slice(1) : [];
    const count = path.length > 0 ? valueAt(object, path) : undefined;
    if (count === undefined || (Number.isInteger(count) && Number(count) >= 0 && Number(count) < 2 ** 31)) return [];
    return violation("scale", jsonPath, `${quoteValue(count)} is not a number of replicas, as /scale needs`, ...path);
  });
}

export function isQualifiedName(text: string): boolean {
  const slash = text.indexOf("/");
  const name = text.slice(slash + 1);
  return (slash < 0 || FORMATS.k8slongname(text.slice(0, slash))) && name !== "" && isLabelValue(name);
}

export function isLabelValue(text: string): boolean {
  return /^(?:[a-z\d](?:[-\w.]{0,61}[a-z\d])?)?$/i.test(text);
}

export function isDns1035Label(text: string): boolean {
  return /^[a-z](?:[-a-z\d]{0,61}[a-z\d])?$/.test(text);
}

/** What `x-kubernetes-embedded-resource` asks of an object's type and metadata. */
export function embeddedResource(object: JsonObject): Violation[] {
  const found: Violation[] = [];
  const expect = (holds: boolean, message: string, ...path: string[]): void => {
    if (!holds) found.push(violation("x-kubernetes-embedded-resource", true, message, ...path));
  };
  const { apiVersion, kind } = object;
  const metadata = object.metadata ?? {};
  const isApiVersion = typeof apiVersion === "string" && apiVersion !== "" && apiVersion.split("/").length <= 2;
  expect(isApiVersion, "must be an API version in an embedded resource", "apiVersion");
  expect(
    typeof kind === "string" && isDns1035Label(kind.toLowerCase()),
    "must be a kind in an embedded resource",
    "kind",
  );
  expect(isObject(metadata), "must be an object", "metadata");
  const name = valueAt(metadata, ["name"]) ?? "";
  const namespace = valueAt(metadata, ["namespace"]) ?? "";
  expect(
    typeof name === "string" && !/^\.\.?$|[/%]/.test(name),
    `${quoteValue(name)} is not a name`,
    "metadata",
    "name",
  );
  const isNamespace = namespace === "" || (typeof namespace === "string" && FORMATS.k8sshortname(namespace));
  expect(isNamespace, `${quoteValue(namespace)} is not a namespace`, "metadata", "namespace");
  for (const field of ["labels", "annotations"]) {
    const map = valueAt(metadata, [field]) ?? {};
    expect(isObject(map), "must be an object", "metadata", field);
    for (const [key, given] of Object.entries(isObject(map) ? map : {})) {
      const value = given ?? "";
      const isValue = typeof value === "string" && (field === "annotations" || isLabelValue(value));
      const isKey = isQualifiedName(field === "labels" ? key : key.toLowerCase());
      expect(isKey && isValue, `is not a valid entry of ${field}`, "metadata", field, key);
    }
  }
  return found;
}
