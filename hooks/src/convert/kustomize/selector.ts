import { isObject, own, type Json, type JsonObject } from "../../model/json.js";
import { splitApiVersion } from "../../model/kube.js";
import { valueAt } from "../../model/path.js";
import { regexFor } from "../../schema/validate/regex.js";

export interface Type {
  group: string;
  version: string;
  kind: string;
}

export interface Name {
  name: string;
  namespace: string;
}

export const TYPE_FIELDS = ["group", "version", "kind"] as const;

export function textAt(value: Json | undefined, ...path: string[]): string {
  const found = valueAt(value, path);
  return typeof found === "object" || found === undefined ? "" : String(found);
}

export function typeOf(object: Json | undefined): Type {
  return { ...splitApiVersion(textAt(object, "apiVersion")), kind: textAt(object, "kind") };
}

export function nameIn(object: Json): Name {
  return { name: textAt(object, "metadata", "name"), namespace: textAt(object, "metadata", "namespace") || "default" };
}

/** Each field of a patch's `target` is a regular expression for the whole value. An empty one selects anything. */
export function fits(selector: Json | undefined, field: string, value: string): boolean {
  const pattern = textAt(selector, field);
  try {
    return pattern === "" || pattern === value || regexFor(`^(?:${pattern})$`, value).test(value);
  } catch {
    return false;
  }
}

export function selectsType(selector: Json | undefined, type: Type): boolean {
  return TYPE_FIELDS.every((field) => fits(selector, field, type[field]));
}

/** A target knows an object by the name that it began with, and by the one that it has now. */
export function selects(selector: JsonObject, object: JsonObject, first: Name): boolean {
  const names = [first, nameIn(object)];
  return (
    selectsType(selector, typeOf(object)) &&
    (["name", "namespace"] as const).every((field) => names.some((name) => fits(selector, field, name[field]))) &&
    hasAll(textAt(selector, "labelSelector"), valueAt(object, ["metadata", "labels"])) &&
    hasAll(textAt(selector, "annotationSelector"), valueAt(object, ["metadata", "annotations"]))
  );
}

function hasAll(selector: string, labels: Json | undefined): boolean {
  return (selector.match(/(?:[^,(]|\([^)]*\))+/g) ?? []).every((requirement) => {
    const [, absent, key = "", operator, operand = ""] =
      /^\s*(!?)\s*([^\s=!]+)\s*(==?|!=|in\b|notin\b)?\s*\(?([^)]*)/.exec(requirement) ?? [];
    const isSet = isObject(labels) && own(labels, key) !== undefined;
    if (operator === undefined) return isSet === !absent;
    const isListed = isSet && operand.split(",").some((value) => value.trim() === textAt(labels, key));
    return isListed === !["!=", "notin"].includes(operator);
  });
}
