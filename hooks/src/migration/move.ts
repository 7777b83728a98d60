import { clone, equal, isObject, own, setOwn, type Json } from "../model/json.js";
import { EACH, formatPath, overlaps, startsWith, valueAt, type Path } from "../model/path.js";
import { hasPlace, nodeAt } from "../schema/walk.js";
import { assign, preferred } from "./assign.js";
import { isOriginal, originOf, type Change, type Outcome, type State } from "./changes.js";
import { isStamped, stampOf } from "./copy-digests.js";
import { canPut, indexesOf, isEmpty, put, remove, withIndexes } from "./edit.js";
import { evaluate, fail, holds, pathsIn } from "./evaluate.js";
import { hasEditedPart, laterSide, type Side } from "./later-side.js";
import { recompute, reshape } from "./reshape.js";
import { movesIn, readsOf, type Move } from "./steps.js";

/** One value of a move. `earlier` are the changes from before the step. */
interface Leg {
  step: Move;
  from: Path;
  to: Path;
  earlier: readonly Change[];
}

export function runMove(state: State, step: Move): void {
  const earlier = [...state.changes];
  if (step.from.at(-1) === EACH && !overlaps(step.from.slice(0, -1), step.to)) dropEmptyLists(state, step);
  for (const from of pathsIn(state, step.from)) {
    const to = withIndexes(step.to, indexesOf(step.from, from));
    if (step.value && equal(from, to)) {
      recompute(state, step, step.value, from);
      continue;
    }
    const value = valueAt(state.result, from) ?? null;
    const inPlace = overlaps(from, to);
    const outcome = inPlace ? reshape(state, step, from, to) : transfer(state, { step, from, to, earlier });
    if (outcome === undefined) continue;
    const original = isOriginal(from, earlier);
    if (outcome === "merged") state.changes.push({ kind: "drop", path: from, original });
    else state.changes.push({ kind: "move", path: from, to, original, outcome, value, isComputed: step.value && true });
    // Taking one item from a longer list would shift the next into its place, to be moved by the next run.
    const list = typeof step.from.at(-1) === "number" ? valueAt(state.result, from.slice(0, -1)) : undefined;
    if (!inPlace && !(Array.isArray(list) && list.length > 1)) state.leaving.push(from);
  }
}

/** A list whose items move out goes with the last of them, and so does one that has none. */
function dropEmptyLists(state: State, step: Move): void {
  for (const path of pathsIn(state, step.from.slice(0, -1))) {
    if (!isEmpty(valueAt(state.result, path)) || hasPlace(state.target, path)) continue;
    state.changes.push({ kind: "drop", path, original: isOriginal(path, state.changes) });
    remove(state.result, path);
  }
}

/** Undefined if the move is not made. It is `merged` if its value builds on what the target holds. */
function transfer(state: State, leg: Leg): Outcome | "merged" | undefined {
  const { step, from, to } = leg;
  if (!holds(state, step, from)) return undefined;
  const source = valueAt(state.result, from) ?? null;
  const compute = (): Json | undefined => {
    if (step.value === undefined || source === null) return step.value ? undefined : source;
    const evaluated = evaluate(state, step.value, from, source);
    return "error" in evaluated ? fail(state, step, from, evaluated.error) : evaluated.value;
  };
  const problems = (): number => state.faults.length + state.conflicts.length;
  const known = problems();
  if (step.value && readsOf(step.value, from).some((read) => startsWith(read, to))) {
    assign(state, step, to, compute);
    return problems() > known ? undefined : "merged";
  }
  const value = compute();
  if (problems() > known) return undefined;
  if (step.cameWhen && equal(evaluate(state, step.cameWhen, to, value), { value: false })) return undefined;
  if (value !== undefined && (step.when ?? step.value) && leavesGap(state, leg)) {
    return fail(state, step, from, "only some items of the list would move: move the whole list, with filter()");
  }
  if (value !== undefined && (value !== null || !step.value)) return carry(state, leg, value);
  // The source now stands for no value, so a copy of what it was must go.
  if (valueAt(state.result, to) !== undefined && editedSide(state, leg) === "from") remove(state.result, to);
  return "equal";
}

/** An item keeps its index in the new list, which would be padded for each one that stays behind. */
function leavesGap({ result }: State, { step, to }: Leg): boolean {
  return (
    step.from.at(-1) === EACH &&
    to.some(
      (key, depth) =>
        typeof key === "number" && key > 0 && valueAt(result, [...to.slice(0, depth), key - 1]) === undefined,
    )
  );
}

function carry(state: State, leg: Leg, value: Json): Outcome | undefined {
  const { step, from, to } = leg;
  const present = valueAt(state.result, to);
  if (equal(value, present)) return "equal";
  // Where the new schema still has a default at the old path, the server puts it back after every move.
  const isDefault = equal(valueAt(state.result, from), nodeAt(state.target, from)?.default);
  if (present !== undefined && isDefault && !isStamped(state.stored)) return "overruled";
  const winner = !canPut(state.result, to) ? undefined : present === undefined ? "from" : laterOf(state, leg);
  const carried = winner === "from" && !step.value ? withOwnFields(state, clone(value), present, from, to) : value;
  if (winner === undefined || carried === undefined) {
    return void state.conflicts.push({ from, to, values: [valueAt(state.result, from), present] });
  }
  if (winner === "from") put(state.result, to, carried);
  return ({ from: "copied", to: "overruled", neither: "equal" } as const)[winner];
}

function laterOf(state: State, leg: Leg): Side | undefined {
  const side = editedSide(state, leg) ?? preferred(leg.step.onConflict) ?? state.inConflict;
  // An operator writes its status again and again, so two of them would conflict in every upgrade.
  return side ?? (leg.from[0] === "status" && leg.to[0] === "status" ? (state.running ?? "to") : undefined);
}

function editedSide(state: State, { step, from, to, earlier }: Leg): Side | undefined {
  const ends = movesIn(state.steps).flatMap((move) => [move.from, move.to]);
  const side = laterSide(state.stored, ends, originOf(from, earlier), originOf(to, earlier));
  if (side !== undefined && hasEditedPart(state.stored, step, state.steps)) return side === "to" ? undefined : "from";
  // With both ends as they were, it is another of the expression's inputs that has changed.
  const hasInputs = step.value !== undefined && readsOf(step.value, from).length > 0;
  const isRestored = stampOf(state.stored).copies.includes(formatPath(step.from));
  return side === "neither" && hasInputs && !isRestored ? "from" : side;
}

/**
 * The value that replaces `present`, with those of its fields that the source has no place for, and so can't have
 * removed. Undefined if they are in list items that can no longer be matched.
 */
function withOwnFields(state: State, value: Json, present: Json | undefined, from: Path, to: Path): Json | undefined {
  if (Array.isArray(value) && Array.isArray(present)) {
    const itemAt = (item: Json, i: number): Json | undefined =>
      withOwnFields(state, item, present[i], [...from, i], [...to, i]);
    if (present.every((_, i) => equal(itemAt({}, i), {}))) return value;
    const edited = value.filter((item, i) => !equal(itemAt(clone(item), i), present[i]));
    const items = value.length === present.length && edited.length <= 1 ? value.map(itemAt) : [undefined];
    return items.every((item) => item !== undefined) ? items : undefined;
  }
  if (!isObject(value) || !isObject(present)) return value;
  for (const [key, member] of Object.entries(present)) {
    const isRenamed = movesIn(state.steps).some(
      (step) => step.to.length > to.length && overlaps(step.to, [...to, key]) && startsWith(step.from, to),
    );
    const mine = own(value, key);
    if (mine !== undefined) {
      const merged = withOwnFields(state, mine, member, [...from, key], [...to, key]);
      if (merged === undefined) return undefined;
      setOwn(value, key, merged);
    } else if (!isRenamed && !hasPlace(state.bridge, [...originOf(from, state.changes), key]))
      setOwn(value, key, member);
  }
  return value;
}
