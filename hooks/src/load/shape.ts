import { isNumeric, isObject, own, quote, setOwn, type Json, type JsonObject } from "../model/json.js";
import type { Path } from "../model/path.js";

/**
 * The JSON type that a value must have. A struct's other fields are let through, for the API server to judge.
 * A function stands for a shape that contains itself.
 */
export type Shape =
  | "string"
  | "boolean"
  | "number"
  | "any"
  | { list: Shape }
  | { map: Shape }
  | { struct: Record<string, Shape>; required?: string[] }
  | ((value: Json) => Shape);

export interface Misfit {
  path: Path;
  reason: string;
}

/** Returns the first misfit. Null fields are removed in place: to the API server they are absent. */
export function conform(value: Json, shape: Shape): Misfit | undefined {
  if (typeof shape === "function") return conform(value, shape(value));
  if (shape === "any") return undefined;
  if (typeof shape === "string") {
    if (shape === "number" ? isNumeric(value) : typeof value === shape) return undefined;
    const hint = shape === "string" && typeof value !== "object" ? "; quote it" : "";
    return { path: [], reason: `must be a ${shape}, not ${quote(value)}${hint}` };
  }
  if ("list" in shape) {
    if (!Array.isArray(value)) return { path: [], reason: `must be a list, not ${quote(value)}` };
    return firstMisfit(value.keys(), (i) => conform(value[i] ?? null, shape.list));
  }
  if (!isObject(value)) return { path: [], reason: `must be a map, not ${quote(value)}` };
  return "map" in shape ? conformMap(value, shape.map) : conformStruct(value, shape.struct, shape.required ?? []);
}

/** Go decodes a null in a map as the zero value. */
function conformMap(map: JsonObject, shape: Shape): Misfit | undefined {
  return firstMisfit(Object.keys(map), (key) => {
    if (map[key] === null) setOwn<Json | undefined>(map, key, shape === "string" ? "" : {});
    return conform(map[key] ?? null, shape);
  });
}

function conformStruct(struct: JsonObject, fields: Record<string, Shape>, required: string[]): Misfit | undefined {
  const misfit = firstMisfit(Object.keys(struct), (key) => {
    if (struct[key] === null) delete struct[key];
    const value = own(struct, key);
    return value === undefined ? undefined : conform(value, own(fields, key) ?? "any");
  });
  const missing = required.find((key) => (struct[key] ?? "") === "");
  return misfit ?? (missing === undefined ? undefined : { path: [missing], reason: "is missing" });
}

function firstMisfit<Key extends string | number>(
  keys: Iterable<Key>,
  check: (key: Key) => Misfit | undefined,
): Misfit | undefined {
  for (const key of keys) {
    const misfit = check(key);
    if (misfit) return { path: [key, ...misfit.path], reason: misfit.reason };
  }
  return undefined;
}
