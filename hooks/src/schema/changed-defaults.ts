import type { Schema } from "../model/crd.js";
import { equal, type Json } from "../model/json.js";
import type { Pattern } from "../model/path.js";
import { isPlainlySame, sameShape } from "./shape.js";
import { childOf, childrenOf, keepsAnyField } from "./walk.js";

export interface ChangedDefault {
  path: Pattern;
  old?: Json;
  next?: Json;
}

/** The fields that both schemas have room for, and whose default differs. */
export function changedDefaults(old: Schema, next: Schema, path: Pattern = []): ChangedDefault[] {
  if (isPlainlySame(old, next) || (path.length > 0 && !sameShape(old, next))) return [];
  const below = childrenOf(next).flatMap(([segment, child]): ChangedDefault[] => {
    const oldChild = childOf(old, segment);
    if (oldChild) return changedDefaults(oldChild, child, [...path, segment]);
    return keepsAnyField(old) && child.default !== undefined ? [{ path: [...path, segment], next: child.default }] : [];
  });
  return equal(old.default, next.default) ? below : [{ path, old: old.default, next: next.default }, ...below];
}
