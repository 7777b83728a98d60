import { equal, isObject, own, setOwn, type JsonObject } from "./json.js";
import type { Metadata } from "./kube.js";
import type { Path } from "./path.js";

export interface JsonPatchOperation {
  op: "add" | "remove" | "replace";
  path: string;
  value?: unknown;
}

/** The JSON patch from one object to another. Unlike a merge patch, it can set a field to null. */
export function jsonPatch(from: JsonObject, to: JsonObject, at = ""): JsonPatchOperation[] {
  return [...new Set([...Object.keys(from), ...Object.keys(to)])].flatMap((key): JsonPatchOperation[] => {
    const [before, after] = [own(from, key), own(to, key)];
    const path = at + pointerTo([key]);
    if (equal(before, after)) return [];
    if (after === undefined) return [{ op: "remove", path }];
    return isObject(before) && isObject(after) ? jsonPatch(before, after, path) : [{ op: "add", path, value: after }];
  });
}

/** Makes a JSON patch a conflict if the object has changed since it was read. */
export function unchangedSince({ resourceVersion }: Metadata): JsonPatchOperation {
  return { op: "replace", path: "/metadata/resourceVersion", value: resourceVersion };
}

/** A copy of a string map with some keys set, and those given as undefined removed. */
export function withEntries(
  map: Readonly<Record<string, string>> | undefined,
  changes: Readonly<Record<string, string | undefined>>,
): Record<string, string> | undefined {
  const result = { ...map };
  for (const [key, value] of Object.entries(changes)) {
    if (value === undefined) delete result[key];
    else setOwn(result, key, value);
  }
  return Object.keys(result).length > 0 ? result : undefined;
}

export function pointerTo(path: Path): string {
  return path.map((key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}
