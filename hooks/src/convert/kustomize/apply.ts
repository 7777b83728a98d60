import { put, remove } from "../../migration/edit.js";
import { clone, equal, isObject, own, setOwn, type Json, type JsonObject } from "../../model/json.js";
import { valueAt, type Path } from "../../model/path.js";
import { textAt } from "./selector.js";

export const DIRECTIVE = "$patch";

/** A merge patch on a custom resource, of which kustomize has no schema: maps are merged, and lists are replaced. */
export function merged(object: JsonObject, patch: JsonObject): JsonObject {
  const { apiVersion, kind, metadata } = object;
  const result = mergedValue(object, patch) as JsonObject;
  const identity = { name: valueAt(metadata, ["name"]), namespace: valueAt(metadata, ["namespace"]) };
  return { ...result, apiVersion, kind, metadata: { ...(isObject(result.metadata) && result.metadata), ...identity } };
}

function mergedValue(value: Json | undefined, patch: Json): Json | undefined {
  if (!isObject(patch)) return patch ?? undefined;
  const { [DIRECTIVE]: directive, ...fields } = patch;
  if (directive === "delete") return undefined;
  const result = isObject(value) && directive !== "replace" ? { ...value } : {};
  for (const [key, member] of Object.entries(fields))
    if (member !== undefined) setOwn(result, key, mergedValue(own(result, key), member));
  return result;
}

/** A JSON patch. Undefined if an operation fails. */
export function operated(object: JsonObject, operations: readonly Json[]): JsonObject | undefined {
  const result = clone(object);
  return operations.every((operation) => operate(result, operation)) ? result : undefined;
}

function operate(object: JsonObject, operation: Json): boolean {
  const op = textAt(operation, "op");
  let value = clone(valueAt(operation, ["value"]));
  if (op === "move" || op === "copy") {
    const from = pathIn(object, textAt(operation, "from"));
    value = clone(valueAt(object, from));
    if (value === undefined) return false;
    if (op === "move") remove(object, from);
  }
  const path = pathIn(object, textAt(operation, "path"));
  const [parent, key, present] = [valueAt(object, path.slice(0, -1)), path.at(-1), valueAt(object, path)];
  if (op === "test") return equal(present ?? null, value ?? null);
  if (typeof parent !== "object" || parent === null || key === undefined) return false;
  if (Array.isArray(parent)) {
    const isInserted = op !== "remove" && op !== "replace";
    if (typeof key !== "number" || key < 0 || key > parent.length - (isInserted ? 0 : 1)) return false;
    parent.splice(key, isInserted ? 0 : 1, ...(op === "remove" ? [] : [value ?? null]));
  } else if (op === "remove") return present !== undefined && delete parent[key];
  // Kustomize lets `replace` add a field that is missing.
  else put(object, path, value ?? null);
  return true;
}

/** Only the object says whether `0` is an index or a key. Where it has nothing, a number is taken for an index. */
export function pathIn(object: Json, pointer: string): Path {
  const path: (string | number)[] = [];
  for (const part of pointer.split("/").slice(1)) {
    const parent = valueAt(object, path);
    const length = Array.isArray(parent) ? parent.length : 0;
    const isIndex = !isObject(parent) && /^(-|-?\d+)$/.test(part);
    if (isIndex) path.push(part === "-" ? length : Number(part) + (part.startsWith("-") ? length : 0));
    else path.push(part.replaceAll("~1", "/").replaceAll("~0", "~"));
  }
  return path;
}

/** Kustomize keeps some nulls and drops others, and the API server takes them all for absent. */
export function withoutNulls<T extends Json | undefined>(value: T): T {
  if (Array.isArray(value)) return value.map(withoutNulls) as T;
  if (!isObject(value)) return value;
  const members = Object.entries(value).filter(([, member]) => member !== null && member !== undefined);
  return Object.fromEntries(members.map(([key, member]) => [key, withoutNulls(member)])) as T;
}
