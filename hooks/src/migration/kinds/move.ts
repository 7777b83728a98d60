import { equal, type Json } from "../../model/json.js";
import type { OnConflict } from "../../model/migration.js";
import { EACH, overlaps, parsePattern, valueAt, type Path, type Pattern } from "../../model/path.js";
import { indexesOf, withIndexes } from "../edit.js";
import { compileExpression, readsOf, type Expression } from "../expression.js";
import { isMove, type Action, type Draft } from "../step.js";
import { recompute, rewrap } from "./in-place.js";

export function move(body: {
  from: string;
  to: string;
  value?: string;
  back?: string;
  onConflict?: OnConflict;
}): Action {
  const [from, to] = [parsePattern(body.from), parsePattern(body.to)];
  const [value, back] = [body.value, body.back].map((text) => (text === undefined ? text : compileExpression(text)));
  return {
    ...moving(from, to, value),
    onConflict: body.onConflict,
    reverse(older) {
      // The old operator reads the target too, and may reject an object that has both.
      if (!overlaps(from, to) && older.nodeAt(to)) return undefined;
      const winners = { keepNew: "keepOld", keepOld: "keepNew", refuse: undefined } as const;
      const onConflict = body.onConflict && winners[body.onConflict];
      return { ...(value ? uncomputing(to, from, back) : moving(to, from)), onConflict };
    },
  };
}

function moving(path: Pattern, target: Pattern, value?: Expression): Action {
  const apply: Action["apply"] = (draft, from) => {
    const to = withIndexes(target, indexesOf(path, from));
    if (overlaps(from, to)) return value && equal(from, to) ? recompute(draft, value, from) : rewrap(draft, from, to);
    const source = valueAt(draft.object, from) ?? null;
    if (draft.step.isReverse && !value && !wouldHaveMoved(draft, source)) return;
    const result = value ? (source === null ? undefined : (draft.compute(value, from) ?? undefined)) : source;
    if (result !== undefined && path.at(-1) === EACH && leavesGap(draft, to))
      draft.fail(from, "only some items of the list would move: move the whole list, with filter()");
    else draft.move(from, to, result);
  };
  return { path, target, vacates: !overlaps(path, target), value, apply, reverse: () => undefined };
}

/** The backup has the exact value, which `back` may only come near. */
function uncomputing(path: Pattern, target: Pattern, back?: Expression): Action {
  const computed = moving(path, target, back ?? compileExpression("self"));
  const apply: Action["apply"] = (draft, from) => {
    const to = withIndexes(target, indexesOf(path, from));
    const recalled = draft.recall(to);
    if (recalled?.isUnedited) return draft.move(from, to, recalled.before);
    if (back) return computed.apply(draft, from);
    if (equal(from, to) || valueAt(draft.object, to) === undefined) draft.lack(to);
    if (!overlaps(from, to)) draft.move(from, to, undefined);
  };
  return { ...computed, apply, isBlind: !back };
}

/** Of several moves into one path, only the conditions say which source a value goes back to. */
function wouldHaveMoved(draft: Draft, value: Json): boolean {
  const { when } = draft.step.written;
  const isShared = draft.steps.some(
    (other) => other !== draft.step && isMove(other) && other.vacates && equal(other.path, draft.step.path),
  );
  const condition = when !== undefined && isShared ? compileExpression(when) : undefined;
  return !condition || readsOf(condition, []).length > 0 || draft.evaluate(condition, [], value).value !== false;
}

/** An item keeps its index in the new list, which would be padded for each one that stays behind. */
function leavesGap({ object }: Draft, to: Path): boolean {
  return to.some(
    (key, i) => typeof key === "number" && key > 0 && valueAt(object, [...to.slice(0, i), key - 1]) === undefined,
  );
}
