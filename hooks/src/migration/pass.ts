import { childrenIn, clone, equal, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { formatPath, lineage, startsWith, valueAt, type Path, type Pattern } from "../model/path.js";
import { misfits } from "../schema/misfits.js";
import { hasPlace, isInShape, nodeAt } from "../schema/walk.js";
import { EDITED, type Entry } from "./base.js";
import type { Cell } from "./cell.js";
import { canPut, contentCopy, placesOf, put, remove } from "./edit.js";
import type { Circumstances } from "./facts.js";
import { restoredIn, type Merge } from "./merge.js";
import { onlyAdds } from "./parts.js";
import type { Stage } from "./slots.js";
import { destination, type Step } from "./step.js";
import type { Fault } from "./up.js";

export interface Migrator extends Circumstances {
  steps: readonly Step[];
  stages: Stage[];
  /** All that the steps read or write. */
  ends: Pattern[];
}

/** What one pass may do to an object. */
export interface Limits {
  /** Law 2: `adds` writes only what no client has, or what the new operator could not decode. `fills` not even that. */
  mode: "fills" | "adds" | "finishes";
  /** Whether the stored value at a path must stay. */
  keeps(path: Path, isMoved: boolean): boolean;
  /** Digests for the steps of the other direction: those of a target and its sources, for as long as that stays. */
  notes?: Entry[][];
}

export interface Migrated {
  object: KubeObject;
  faults: Fault[];
  merges: Merge[];
  /** The paths whose stored values go or change, and those that get a value. */
  taken: Path[];
  written: Path[];
  /** The cells whose sources the object now has in its targets, and those of them whose ends agree. */
  merged: Set<Cell>;
  agreed: Set<Cell>;
}

/** The object with as much of a merge as the limits allow. `staying` collects the sources that no later stage may take. */
export function written(
  pass: Migrated,
  stage: Stage,
  { cells, run, input: merged }: Merge,
  migrator: Migrator,
  limits: Limits,
  staying: Map<Path, Json | undefined>,
  later: readonly Merge[] = [],
): KubeObject {
  const input = pass.object;
  const object = contentCopy(input);
  const set = (path: Path, value: Json | undefined): void => {
    if (value === undefined) remove(object, path, (parent) => valueAt(run.object, parent) === undefined);
    else if (canPut(object, path)) put(object, path, clone(value));
  };
  for (const { pattern, isMoved } of stage.sources) {
    for (const path of placesOf(input, pattern).filter((at) => valueAt(input, at) !== undefined)) {
      if (limits.mode !== "finishes" || limits.keeps(path, isMoved)) staying.set(path, valueAt(input, path));
      else if (!equal(valueAt(input, path), valueAt(run.object, path))) {
        set(path, valueAt(run.object, path));
        pass.taken.push(path);
      }
    }
  }
  const restored = restoredIn(run);
  const waits = waitingPaths(pass, later);
  for (const cell of cells) {
    const { path, value, verdict } = cell;
    const changes = !equal(value, valueAt(merged, path));
    // The path may still hold the source of an earlier step.
    const isFree = canPut(object, path) && (cell.now !== undefined || valueAt(object, path) === undefined);
    if (changes && (waits(path) || !isFree || !mayWrite(cell, migrator, limits))) continue;
    // A schema that keeps unknown fields would not prune a shape from the middle of a chain, which nobody reads.
    const isPassing = (): boolean =>
      limits.mode !== "finishes" &&
      !isInShape(migrator.bridge, path) &&
      !startsWith(destination(path, stage.later) ?? [], path);
    if (changes && (cell.now !== undefined || !isPassing())) set(path, value);
    if (changes && value !== undefined) pass.written.push(path);
    if (changes && cell.now !== undefined && !cell.isCopy) pass.taken.push(path);
    pass.merged.add(cell);
    const isKnown =
      !cell.slot.steps.some((step) => step.isBlind && run.applied.has(step)) || restored.has(formatPath(path));
    if (verdict !== "new" && !cell.isWithdrawn && isKnown && !isUnopposed(cell)) pass.agreed.add(cell);
  }
  for (const [path, value] of staying) if (valueAt(object, path) === undefined) set(path, value);
  return equal(object, input) ? input : object;
}

/** The targets that a stage leaves for a later pass, because of what the stages before and after it have found. */
function waitingPaths({ merges, merged }: Migrated, later: readonly Merge[]): (path: Path) => boolean {
  const cellsOf = (some: readonly Merge[]): Cell[] => some.flatMap(({ cells }) => cells);
  // A field would make the object that it is in, which an earlier stage holds back.
  const held = cellsOf(merges.slice(0, -1)).filter((cell) => !merged.has(cell) && cell.now === undefined);
  const parents = new Set(held.map(({ path }) => formatPath(path)));
  // The middle of a chain would be filled again with a value that an edit further on has replaced.
  const middles = new Set(
    cellsOf(later).flatMap(({ verdict, gone }) => (verdict === "new" ? gone.map(formatPath) : [])),
  );
  return (path) =>
    parents.size + middles.size > 0 &&
    (middles.has(formatPath(path)) || lineage(path.slice(0, -1)).some((at) => parents.has(at)));
}

/** An edit to a target whose source gives nothing, as when a `when` is false. The source has not caught up with it. */
function isUnopposed(cell: Cell): boolean {
  const { verdict, digest, base, sources } = cell;
  const isEdited = verdict === "agreed" && digest !== undefined && digest !== base.paths && base.paths !== EDITED;
  return isEdited && sources.some((source) => source.digest && source.base.paths) && !cell.isDerived();
}

function mayWrite(
  { slot, path, now, value, verdict, sources }: Cell,
  { target, bridge }: Migrator,
  limits: Limits,
): boolean {
  if (limits.mode !== "finishes" && slot.isPost) return false;
  // The bridge has only one type for a field that a later stage drops, or that a newer owner has retyped.
  const mayStay = limits.mode !== "finishes" || limits.keeps(path, true);
  if (mayStay && value !== undefined && misfits(value, nodeAt(bridge, path)).includes("type")) return false;
  // An older owner's own steps know only part of what a newer one has put in their targets.
  const mayRefresh = limits.mode !== "fills" || slot.steps.some(({ isReverse }) => isReverse);
  if (verdict === "fill" || (verdict === "stale" && mayRefresh) || (sources.length > 0 && onlyAdds(now, value)))
    return true;
  const isWrapped = slot.steps.some((step) => step.kind === "move" && !step.vacates && !equal(step.path, step.target));
  // Where the schema only keeps a field as unknown, the new value shows the type that the new operator expects.
  const isRetyped = (at: Path, before: Json | undefined, after: Json | undefined): boolean =>
    typeof (before ?? after) === typeof (after ?? before)
      ? childrenIn(before).some(([key, member]) => isRetyped([...at, key], member, valueAt(after, [key])))
      : !nodeAt(target, at) && hasPlace(target, at);
  const isUndecodable = (): boolean =>
    isWrapped || isRetyped(path, now, value) || misfits(now ?? null, nodeAt(target, path)).includes("type");
  if (limits.mode === "finishes") return sources.length > 0 || !limits.keeps(path, false) || isUndecodable();
  return limits.mode === "adds" && hasPlace(target, path) && isUndecodable();
}
