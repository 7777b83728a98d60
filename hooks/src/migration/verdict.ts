import type { Schema } from "../model/crd.js";
import { clone, equal, isObject, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { overlaps, startsWith, valueAt, type Path } from "../model/path.js";
import { hasPlace, isInShape, nodeAt } from "../schema/walk.js";
import { short, type End } from "./base.js";
import type { Cell, Side, Verdict } from "./cell.js";
import { isDoubted, isNewField, type Circumstances, type Witness } from "./facts.js";
import { onlyAdds, withFieldsOf } from "./parts.js";
import { destination, isMove } from "./step.js";

/** Gives a cell its verdict and its value. The side that wins keeps those of the other's fields that it can't have removed. */
export function settle(cell: Cell, object: KubeObject, given: Side, facts: Circumstances, witness: Witness): void {
  const { sources, path, now } = cell;
  const value = valueAt(given.object, path);
  const verdict = (cell.verdict = verdictOn(cell, object, given.shownAt(path), facts));
  const stays = verdict === "new" || verdict === "agreed";
  cell.value = stays ? valueAt(object, path) : value;
  if (now === undefined || sources.length === 0) return;

  // Law 4, field by field: a typed update may have dropped an end, and a patch have brought back only a part of it.
  const isPart = (end: Path, isReborn: boolean): boolean =>
    !!witness.mayBePart?.(end) || (isReborn && !witness.isSent(end));
  const isOutsideLists = (below: Path): boolean => below.every((key) => typeof key === "string");
  if (stays) {
    const isPartial = isPart(path, !cell.base.paths && sources.some(({ base }) => base.paths));
    // What the bridge has no place for is on its way to a later stage.
    const isKept = (below: Path): boolean =>
      isOutsideLists(below) && (isPartial || !hasPlace(facts.bridge, [...path, ...below]));
    if (isObject(value)) cell.value = withFieldsOf(clone(cell.value ?? now), value, isKept);
    return;
  }
  const withOwnFields = (side: Json): Json | undefined =>
    withFieldsOf(clone(side), now, (below) => isOnlyInTarget(cell, below, facts));
  if (value !== undefined) {
    cell.value = withOwnFields(value);
    if (cell.value === undefined) cell.verdict = "conflict";
    else if (verdict === "conflict" && equal(cell.value, now)) cell.verdict = "new";
  }
  if (verdict !== "stale" || path[0] === "status") return;
  const part = sources.find((end) => end.digest && isPart(end.path, !end.base.paths));
  if (!part) return;
  // What has come back of a source may be too little to give any result.
  const left = value ?? (cell.slot.steps.some((step) => step.value) ? undefined : valueAt(object, part.path));
  if (left !== undefined && !equal(withFieldsOf(clone(left), now, isOutsideLists), withOwnFields(left)))
    cell.verdict = "conflict";
}

function verdictOn(cell: Cell, object: KubeObject, given: Json | undefined, facts: Circumstances): Verdict {
  const { slot, path, base, now, gave, gone } = cell;
  const sources = cell.sources.filter(({ digest }) => digest);
  const edited = sources.filter(({ digest, base }) => digest !== base.paths);
  const isDefaultIn = (schema: Schema, end: End): boolean =>
    equal(valueAt(object, end.path), nodeAt(schema, end.path)?.default);
  if (equal(given, now)) return "agreed";
  if (edited.some(({ pattern }) => isDoubted(facts, pattern)) && facts.mayBeNew?.(base.paths !== undefined))
    return "conflict";
  if (now === undefined) return "fill";
  if (cell.isWithdrawn || (cell.isCopy && gone.length === 0)) return "stale";
  if (sources.length === 0 && !slot.isSet && !slot.adds) return "old";

  if (base.paths !== undefined) {
    // The result shows an edit to an input that is no source, unless the target is one, or a source is missing from it.
    const hasInputs = slot.inputs.some((input) => !slot.sources.some((source) => startsWith(input, source)));
    const showsInputs = gave !== undefined && hasInputs && !slot.adds && gone.length === 0;
    // Neither end has changed, but the bridge has room for more, or there are more steps.
    if (cell.digest === base.paths && sources.length > 0 && !slot.adds && onlyAdds(now, given)) return "old";
    if (short(given) === gave || (edited.length === 0 && !showsInputs)) return "new";
    if ([short(now), cell.digest].includes(gave ?? base.paths) && gone.length === 0 && !slot.adds) return "stale";
    if (gone.length > 0 && onlyAdds(now, given)) return "old";
  } else if (slot.adds || onlyAdds(now, given)) return "old";
  // The target has come since the base, and its sources are as they were.
  else if (sources.length > 0 && edited.length === 0 && isNewField(facts, path)) return "new";
  // Where the new schema still has a default at the old path, the server puts it back after every move.
  else if (sources.length > 0 && sources.every((source) => isDefaultIn(facts.target, source))) return "new";

  const isMovedHere = slot.steps.some((step) => isMove(step) && step.vacates && equal(step.target, slot.target));
  const isSet = slot.isSet && base.paths === undefined && !(isMovedHere && sources.length > 0);
  // A `set` leaves a new field's own value alone, unless somebody has given a value to the source that it replaces.
  const isContested = edited.some((source) => source.base.paths || !isDefaultIn(facts.bridge, source));
  const byDefault = !isSet ? undefined : !isNewField(facts, path) ? "keepOld" : isContested ? undefined : "keepNew";
  const rule =
    slot.steps.findLast(({ onConflict, target = [] }) => onConflict && overlaps(target, slot.target))?.onConflict ??
    byDefault;
  if (rule === "keepOld" || rule === "keepNew") return rule === "keepOld" ? "old" : "new";
  // An operator writes its status again and again, so two of them would conflict in every upgrade.
  if (![cell, ...sources].every((end) => end.path[0] === "status")) return "conflict";
  return (sources.length > 0 && facts.running) || "new";
}

/** Whether a field of the target has no place in a source that is still there, and no step writes it. */
function isOnlyInTarget(
  { slot: { steps }, sources, path, gone }: Cell,
  below: Path,
  { bridge }: Circumstances,
): boolean {
  const isWritten = steps.some(({ kind, target = [], value }, i) => {
    const home = destination(target, steps.slice(i + 1)) ?? [];
    // A reversed `drop` gives a value only while the backup is read, and never takes one.
    return kind !== "drop" && (value || home.length > path.length) && overlaps(home, [...path, ...below]);
  });
  const has = nodeAt(bridge, [...path, ...below]) ? isInShape : hasPlace;
  return (
    !isWritten && !sources.some((source) => !gone.includes(source.path) && has(bridge, [...source.path, ...below]))
  );
}
