import type { Schema } from "../model/crd.js";
import { equal, type Json } from "../model/json.js";
import type { Pattern } from "../model/path.js";
import { isPlainlySame, sameShape } from "./shape.js";
import { childOf, childrenOf } from "./walk.js";

export interface ChangedDefault {
  path: Pattern;
  old?: Json;
  next?: Json;
}

/** The fields of both schemas whose default differs. */
export function changedDefaults(old: Schema, next: Schema, path: Pattern = []): ChangedDefault[] {
  if (isPlainlySame(old, next) || (path.length > 0 && !sameShape(old, next))) return [];
  const below = childrenOf(next).flatMap(([segment, child]) => {
    const oldChild = childOf(old, segment);
    return oldChild ? changedDefaults(oldChild, child, [...path, segment]) : [];
  });
  return equal(old.default, next.default) ? below : [{ path, old: old.default, next: next.default }, ...below];
}
