import type { Schema } from "../model/crd.js";
import { clone, equal, type JsonObject } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { withEntries } from "../model/patch.js";
import { anyIndex, expand, overlaps, valueAt, type Path } from "../model/path.js";
import { fillDefaults } from "../schema/coerce.js";
import { sameShape } from "../schema/shape.js";
import { nodeAt } from "../schema/walk.js";
import { COPIED_ANNOTATION, isStamped, stamp } from "./copy-digests.js";
import { canPut, put } from "./edit.js";
import { runSteps, type Change, type Run } from "./run-steps.js";
import { movesIn, type Step } from "./steps.js";

export interface Migrator {
  steps: readonly Step[];
  /** The schema that the steps lead to. */
  target: Schema;
  /** The schema that objects are written under meanwhile. */
  bridge: Schema;
  /** By UID: the digests of the objects whose moves this run has finished, and which so no longer hold any. */
  finished?: Map<string | undefined, string>;
}

export interface Migrated extends Run {
  stored: KubeObject;
}

/** `result` is the object in the new shape alone. */
export function migrate(object: KubeObject, { steps, target, bridge, finished }: Migrator): Migrated {
  const remembered = isStamped(object) ? undefined : finished?.get(object.metadata.uid);
  const stored = remembered === undefined ? object : withDigests(object, remembered);
  const applies = steps.some(
    (step) => step.kind === "default" || expand(stored, step.kind === "move" ? step.from : step.path).length > 0,
  );
  if (!applies) return { stored, result: stored, changes: [], conflicts: [] };
  const run = runSteps(stored, steps, target);
  if (run.conflicts.length === 0) return { stored, ...run };
  // Two values that come to the same, once later steps and defaults have had their say, are no conflict.
  const [viaOld, viaNew] = [runSteps(stored, steps, target, "from"), runSteps(stored, steps, target, "to")];
  const agree =
    viaNew.conflicts.length === 0 && equal(defaulted(viaOld.result, bridge), defaulted(viaNew.result, bridge));
  return { stored, ...(agree ? viaNew : run) };
}

/** Whether a second run would change the result again, as steps that feed earlier ones do. */
export function isRepeatable({ result, changes, conflicts }: Migrated, migrator: Migrator): boolean {
  if (changes.length === 0 || conflicts.length > 0) return true;
  const again = runSteps(result, migrator.steps, migrator.target);
  return again.conflicts.length === 0 && equal(again.result, result);
}

/** Whether one object can hold the values from before and after a change at once. On a retyped path it can't. */
export function canKeep(change: Change, { bridge, target }: Migrator): boolean {
  if (!change.original) return false;
  if (change.kind === "move") return !overlaps(change.path, change.to);
  const [before, after] = [bridge, target].map((schema) => nodeAt(schema, anyIndex(change.path)));
  return before === undefined || after === undefined || sameShape(before, after);
}

/** The migrated object with the old values put back for the changes that `keeps` picks, and digests to match. */
export function keeping(migrated: Migrated, migrator: Migrator, keeps: (change: Change) => boolean): KubeObject {
  const { stored, result, changes, conflicts } = migrated;
  // Digests that can't settle a conflict must stay as they are, or the next run would think it settled.
  if (conflicts.length > 0) return stored;
  const kept = changes.filter((change) => canKeep(change, migrator) && keeps(change));
  const object = kept.length === 0 ? result : clone(result);
  for (const { path } of kept.toSorted((a, b) => comparePaths(a.path, b.path))) {
    const value = valueAt(stored, path);
    if (value !== undefined && canPut(object, path)) put(object, path, clone(value));
  }
  const ends = movesIn(migrator.steps).flatMap(({ from, to }) => [from, to]);
  const bothShapes = kept.some(({ kind }) => kind === "move");
  // The server will fill in defaults, and the digests must be of what it stores.
  const settled = changes.length === 0 ? object : defaulted(object, migrator.bridge);
  const ahead = changes.flatMap((change) =>
    change.kind === "move" && change.outcome === "overruled" ? [change.to] : [],
  );
  const digests = stamp(settled, { known: ends, stamped: bothShapes }, ahead);
  return withDigests(settled, digests);
}

/** So that an old path written after its move, as by an operator that is still shutting down, is the later side. */
export function rememberFinished(migrated: Migrated, migrator: Migrator): void {
  const afresh = { ...migrated, result: withDigests(migrated.result, undefined) };
  const digests = keeping(afresh, migrator, () => true).metadata.annotations?.[COPIED_ANNOTATION];
  if (digests !== undefined) migrator.finished?.set(migrated.stored.metadata.uid, digests);
}

function withDigests(object: KubeObject, digests: string | undefined): KubeObject {
  const annotations = withEntries(object.metadata.annotations, { [COPIED_ANNOTATION]: digests });
  return { ...object, metadata: { ...object.metadata, annotations } };
}

function defaulted<T extends JsonObject>(object: T, schema: Schema): T {
  const copy = clone(object);
  fillDefaults(copy, schema);
  return copy;
}

/** List items are put back in order. */
function comparePaths(a: Path, b: Path): number {
  const depth = a.findIndex((segment, i) => segment !== b[i]);
  const [x, y] = [a[depth], b[depth]];
  if (x === undefined || y === undefined) return a.length - b.length;
  return typeof x === "number" && typeof y === "number" ? x - y : String(x) < String(y) ? -1 : 1;
}
