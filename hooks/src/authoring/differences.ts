import { equal, isObject, own, quote, type Json } from "../model/json.js";
import type { Path } from "../model/path.js";

/** The innermost paths at which two values differ. */
export function differences(a: Json | undefined, b: Json | undefined, at: Path = []): Path[] {
  if (equal(a, b)) return [];
  if (Array.isArray(a) && Array.isArray(b) && a.length === b.length)
    return a.flatMap((item, i) => differences(item, b[i], [...at, i]));
  if (!isObject(a) || !isObject(b)) return [at];
  return Object.keys({ ...a, ...b }).flatMap((key) => differences(own(a, key), own(b, key), [...at, key]));
}

export function shown(value: Json | undefined): string {
  return value === undefined ? "nothing" : quote(value, 200);
}
