import { isObject, own, setOwn, type JsonObject } from "./json.js";
import type { ManagedFieldsEntry } from "./kube.js";

/** A path as managedFields write it: `f:spec`, `f:ports`, `k:{"port":80}`. */
export type FieldPath = readonly string[];

/** The paths in a `fieldsV1` tree. A leaf is one, and so is a node with a `.` in it. */
export function membersOf(fields: JsonObject | undefined, at: FieldPath = []): FieldPath[] {
  return Object.entries(fields ?? {}).flatMap(([key, child]) => {
    if (key === ".") return [at];
    return isObject(child) && Object.keys(child).length > 0 ? membersOf(child, [...at, key]) : [[...at, key]];
  });
}

export function fieldsFrom(members: readonly FieldPath[]): JsonObject {
  const root: JsonObject = {};
  // Children first, so that a member which has some is known to need its dot.
  for (const member of [...members].sort((a, b) => b.length - a.length)) {
    let node = root;
    for (const key of member) {
      if (!isObject(own(node, key))) setOwn(node, key, {});
      node = node[key] as JsonObject;
    }
    if (Object.keys(node).length > 0) node["."] = {};
  }
  return root;
}

export function withMembers(entry: ManagedFieldsEntry, members: readonly FieldPath[]): ManagedFieldsEntry {
  return { ...entry, fieldsType: "FieldsV1", fieldsV1: fieldsFrom([...membersOf(entry.fieldsV1), ...members]) };
}

/** The server has one entry for each of these. An applier has one whatever version it uses. */
export function entryKey({ manager, operation, subresource, apiVersion }: ManagedFieldsEntry): string {
  return JSON.stringify([manager, operation, subresource ?? "", operation === "Apply" ? "" : apiVersion]);
}

/** Joins the entries that the server would take for one, of which it would keep only the last. */
export function withoutCollisions(entries: readonly ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  const joined = new Map<string, ManagedFieldsEntry>();
  for (const entry of entries) {
    const earlier = joined.get(entryKey(entry));
    const later = earlier && (earlier.time ?? "") > (entry.time ?? "") ? earlier.time : entry.time;
    joined.set(entryKey(entry), earlier ? withMembers({ ...entry, time: later }, membersOf(earlier.fieldsV1)) : entry);
  }
  return [...joined.values()];
}
