import { canPut, put } from "../../migration/edit.js";
import { clone, isObject, type Json, type JsonObject } from "../../model/json.js";
import { valueAt } from "../../model/path.js";
import type { Converter } from "../object.js";
import { pathIn } from "./apply.js";
import { fits, selectsType, textAt, typeOf } from "./selector.js";

/** Whether a patch was written for the old release, going by itself alone. */
export function isOutdatedPatch(body: Json, target: Json | undefined, converter: Converter): boolean {
  const selector = isObject(target) ? target : { ...typeOf(body) };
  const kindNamed = textAt(selector, "kind") || textAt(body, "kind");
  if (kindNamed === "" && textAt(selector, "group") === "") return false;
  return converter.types.some(({ group, kind }) => {
    if (!fits({ kind: kindNamed }, "kind", kind) || !fits(selector, "group", group)) return false;
    const type = { apiVersion: `${group}/${textAt(selector, "version")}`, kind };
    const now = converter.retyped(type);
    return !selectsType(selector, typeOf(now)) || converter.isOutdated({ ...contentOf(body), ...now });
  });
}

/** A JSON patch, as the part of an object that it speaks of. */
function contentOf(body: Json): JsonObject {
  if (!Array.isArray(body)) return isObject(body) ? body : {};
  const content: JsonObject = {};
  for (const operation of body) {
    for (const pointer of [textAt(operation, "from"), textAt(operation, "path")]) {
      const path = pathIn(content, pointer).map((key) => (typeof key === "number" ? 0 : key));
      if (path.length > 0 && canPut(content, path)) put(content, path, clone(valueAt(operation, ["value"])) ?? null);
    }
  }
  return content;
}
