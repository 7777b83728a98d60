import { equal, isObject, type Json } from "../../model/json.js";
import { overlaps, valueAt, type Path } from "../../model/path.js";
import { misfits } from "../../schema/misfits.js";
import { sameShape } from "../../schema/shape.js";
import { hasPlace, nodeAt } from "../../schema/walk.js";
import { isEmpty, put } from "../edit.js";
import type { Expression } from "../expression.js";
import { inputsOf, originsOf, type Draft } from "../step.js";

// Where both ends of a move are one field, only its shape says whether a value has been through the move already.

/** `port` to `port.number`, or back. */
export function rewrap(draft: Draft, from: Path, to: Path): void {
  const { object, step } = draft;
  const stored = valueAt(object, from) ?? null;
  if (to.length > from.length && isWrapped(draft, stored, from, to)) return;
  if (to.length < from.length && !equal(valueAt(object, to), wrapped(stored, from.slice(to.length))))
    return draft.fail(from, "has other fields beside it, which the move would overwrite");
  const value = step.value ? draft.compute(step.value, from) : stored;
  if (value !== undefined) draft.move(from, to, value);
}

export function recompute(draft: Draft, expression: Expression, path: Path): void {
  const stored = valueAt(draft.object, path) ?? null;
  const [node, wrapper] = [draft.nodeAfter(path), draft.nodeAfter(path, "in place")];
  if (stored === null || (wrapper?.type !== undefined && wrapper !== node && misfits(stored, wrapper).length === 0))
    return;
  const earlier = draft.earlier();
  const inputs = earlier.flatMap((step) => (step.kind === "set" && overlaps(step.path, path) ? inputsOf(step) : []));
  const olds = [path, ...(inputs as Path[])]
    .flatMap((at) => [at, ...originsOf(at, earlier)])
    .flatMap((origin) => nodeAt(draft.shapes.bridge, origin) ?? []);
  const fits = misfits(stored, node).length === 0;
  if (fits && node?.type !== undefined && olds.some((old) => !sameShape(node, old))) return;
  const { value, error } = draft.evaluate(expression, path, stored);
  if (error !== undefined) return fits ? undefined : draft.fail(path, error);
  // Of a field that a later step drops, only the bridge still says that it has two types.
  if (!node && !draft.step.when && typeof value === typeof stored && olds.some(({ type }) => !type)) return;
  if (fits && value !== undefined && (misfits(value, node).length > 0 || mayBeResult(draft, expression, path, value)))
    return;
  draft.move(path, path, value);
}

/** With no old schema, a value of the new type may be a result already, unless a second run would leave that alone. */
function mayBeResult(draft: Draft, expression: Expression, path: Path, result: Json): boolean {
  const { shapes, step } = draft;
  if (!shapes.isOffline || nodeAt(shapes.target, path)?.type === undefined) return false;
  const again = (next: Expression | undefined): Json | undefined => next && draft.evaluate(next, path, result).value;
  return again(step.when) !== false && !equal(again(expression), result);
}

function wrapped(value: Json, path: Path): Json | undefined {
  const wrapper = {};
  put(wrapper, ["value", ...path], value);
  return valueAt(wrapper, ["value"]);
}

function isWrapped(draft: Draft, value: Json, from: Path, to: Path): boolean {
  if (typeof to[from.length] === "number") return value === null || Array.isArray(value);
  if (!isObject(value)) return value === null;
  const fitsAsItIs = Object.keys(value).some((key) => hasPlace(draft.shapes.target, [...from, key]));
  return isEmpty(value) || fitsAsItIs || valueAt(draft.object, to) !== undefined;
}
