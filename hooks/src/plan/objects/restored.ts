import { COPIED_ANNOTATION } from "../../migration/base.js";
import { canPut, contentCopy, placesOf, put, remove } from "../../migration/edit.js";
import { savedFinder } from "../../migration/items.js";
import type { FieldClaim } from "../../migration/ownership.js";
import { childrenIn, clone, equal, isObject, type Json } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import { jsonPatch, withEntries, type JsonPatchOperation } from "../../model/patch.js";
import { anyIndex, formatPath, valueAt, type Path } from "../../model/path.js";
import { withoutMarks } from "../fences/marks.js";
import { undoAt, type Undo } from "./undo.js";

/** A value to put back, and the one that it overwrites. */
export interface Reset {
  path: Path;
  value?: Json;
  was?: Json;
}

/** An object that is not as a backup has it. */
export interface ObjectRestore {
  /** `plural.group`. */
  crd: string;
  /** `namespace/name`. */
  object: string;
  apiVersion: string;
  /** Where it is gone. */
  create?: KubeObject;
  resets: Reset[];
  owners: FieldClaim[];
  /** Where it is there: the patch that makes the resets at the resourceVersion that was read, and what would undo them. */
  live?: { resourceVersion?: string; patch: JsonPatchOperation[]; undo: Undo };
}

/** What it takes to give an object the values that were saved. Every other path stays as it is. */
export function resetsFor(saved: Undo | KubeObject, stored: KubeObject): Reset[] {
  const live = withoutMarks(stored);
  if (!isUndo(saved)) return differences(contentOf(live), contentOf(withoutMarks(saved)), []);
  const ends = [...new Map(saved.changes.map(({ path }) => [formatPath(anyIndex(path)), anyIndex(path)])).values()];
  const find = savedFinder(saved.changes, live, ends, {});
  const resets = ends
    .flatMap((end) => placesOf(live, end))
    .flatMap((path) => {
      const [change, was] = [find(path), valueAt(live, path)];
      return change && !equal(change.value, was) ? [{ path, value: change.value, was }] : [];
    });
  // A parent that only the new path needed goes with it.
  const isAdded = (parent: Path): boolean =>
    parent.length > 1 &&
    !saved.changes.some(({ path, value }) => value !== undefined && equal(path.slice(0, parent.length), parent));
  const after = withResets(live, resets, isAdded);
  return [
    ...differences(contentOf(live), contentOf(after), []),
    ...resets.filter(({ path }) => path[0] === "metadata"),
  ];
}

export function isUndo(saved: Undo | KubeObject): saved is Undo {
  return "changes" in saved && !("resourceVersion" in saved.metadata);
}

/** The object with those of the resets made whose paths nobody has edited since they were planned. */
export function withResets(
  live: KubeObject,
  resets: readonly Reset[],
  isSpare?: (parent: Path) => boolean,
): KubeObject {
  const object = contentCopy(live);
  for (const { path, value } of resets.filter((reset) => equal(valueAt(live, reset.path), reset.was))) {
    if (value === undefined) remove(object, path, isSpare);
    else if (canPut(object, path)) put(object, path, clone(value));
  }
  // The base speaks of values that are no longer there.
  object.metadata.annotations = withEntries(object.metadata.annotations, { [COPIED_ANNOTATION]: undefined });
  return object;
}

export function liveFor(live: KubeObject, resets: Reset[]): ObjectRestore["live"] {
  const undo = undoAt(
    live,
    resets.map(({ path }) => path),
    { old: {} },
  );
  return { resourceVersion: live.metadata.resourceVersion, patch: jsonPatch(live, withResets(live, resets)), undo };
}

function contentOf({ apiVersion, kind, metadata, ...content }: KubeObject): Json {
  return content;
}

function differences(was: Json | undefined, value: Json | undefined, path: Path): Reset[] {
  if (equal(was, value)) return [];
  const isAlike =
    (isObject(was) && isObject(value)) || (Array.isArray(was) && Array.isArray(value) && was.length === value.length);
  if (!isAlike) return [{ path, value, was }];
  const keys = new Set([...childrenIn(was), ...childrenIn(value)].map(([key]) => key));
  return [...keys].flatMap((key) => differences(valueAt(was, [key]), valueAt(value, [key]), [...path, key]));
}
