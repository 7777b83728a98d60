import type { Schema } from "../model/crd.js";
import { clone, equal, isObject, type Json } from "../model/json.js";
import { overlaps, startsWith, valueAt, type Path } from "../model/path.js";
import { prune } from "../schema/coerce.js";
import { sameShape } from "../schema/shape.js";
import { compileChecker } from "../schema/validate/checker.js";
import { hasPlace, nodeAt } from "../schema/walk.js";
import { isOriginal, type State } from "./changes.js";
import { isEmpty, put } from "./edit.js";
import { evaluate, fail, holds } from "./evaluate.js";
import type { Expression } from "./expression.js";
import { destination, vacates, type Move } from "./steps.js";

/** A move into or out of the value's own path: `port` to `port.number`, or back. */
export function reshape(state: State, step: Move, from: Path, to: Path): "copied" | undefined {
  const stored = valueAt(state.result, from) ?? null;
  const isDeeper = to.length > from.length;
  if ((isDeeper && isWrapped(state, stored, from, to)) || !holds(state, step, from)) return undefined;
  const evaluated = step.value ? evaluate(state, step.value, from, stored) : { value: stored };
  if ("error" in evaluated) return fail(state, step, from, evaluated.error);
  const { value } = evaluated;
  if (value === undefined) return undefined;
  if (isDeeper) {
    put(state.result, from, wrapped(value, to.slice(from.length)));
    return "copied";
  }
  const container = valueAt(state.result, to);
  if (!equal(container, wrapped(stored, from.slice(to.length)))) {
    return void state.conflicts.push({ from, to, values: [stored, container] });
  }
  put(state.result, to, value);
  return "copied";
}

function wrapped(value: Json, path: Path): Json {
  const wrapper = {};
  put(wrapper, ["value", ...path], value);
  return valueAt(wrapper, ["value"]) ?? null;
}

function isWrapped(state: State, value: Json, from: Path, to: Path): boolean {
  if (value === null) return true;
  if (typeof to[from.length] === "number") return Array.isArray(value);
  if (!isObject(value)) return false;
  const fitsAsItIs = Object.keys(value).some((key) => hasPlace(state.target, [...from, key]));
  return isEmpty(value) || fitsAsItIs || valueAt(state.result, to) !== undefined;
}

/** A computed move onto its own path. Only the schemas can say whether a value has been through it already. */
export function recompute(state: State, step: Move, expression: Expression, path: Path): void {
  const stored = valueAt(state.result, path) ?? null;
  const { node, wrapper, leaves } = shapesAfter(state, step);
  if (wrapper?.type !== undefined && misfits(stored, wrapper).length === 0) return;
  const between = nodeAt(state.bridge, path);
  const before = misfits(stored, node);
  const fits = before.length === 0;
  const isRetyped = node !== undefined && between !== undefined && !sameShape(node, between);
  if (stored === null || (fits && isRetyped && node.type !== undefined) || !holds(state, step, path)) return;
  const evaluated = evaluate(state, expression, path, stored);
  if ("error" in evaluated) return fits ? undefined : fail(state, step, path, evaluated.error);
  const { value } = evaluated;
  if (equal(value, stored) || (fits && value !== undefined && misfits(value, node).length > 0)) return;
  const original = isOriginal(path, state.changes);
  if (value === undefined) {
    state.changes.push({ kind: "drop", path, original });
    return void state.leaving.push(path);
  }
  const isSettled = (): boolean => equal(evaluate(state, expression, path, value), { value });
  if (fits && leaves && !state.lacksOldSchema && between?.type !== undefined) {
    // The old type tells, unless the result has it too. A second run would not show that, since the value moves on.
    if (!misfits(value, between).includes("type") && !isSettled())
      return fail(state, step, path, "nothing shows whether it has been computed already: move it to a new name");
  } else if (fits && (state.lacksOldSchema || node?.type === undefined) && !isSettled()) return;
  state.changes.push({ kind: "map", path, original, isRetyped: before.includes("type") });
  put(state.result, path, value);
}

/** What the target says of a step's result, which later steps may move, or wrap where it is. */
function shapesAfter({ steps, target }: State, step: Move): { node?: Schema; wrapper?: Schema; leaves: boolean } {
  const later = steps.slice(steps.indexOf(step) + 1);
  const [home = step.to, place = step.to] = [later, later.filter(vacates)].map((some) => destination(step.to, some));
  const leaves = !equal(place, step.to);
  const isComputedAgain = later.some(
    (other, i) =>
      other.kind === "move" && other.value && overlaps(other.from, destination(step.to, later.slice(0, i)) ?? step.to),
  );
  // The last type then says nothing of this one.
  if (isComputedAgain) return { node: leaves ? undefined : nodeAt(target, step.to), leaves };
  return {
    node: nodeAt(target, home),
    wrapper: home.length > place.length ? nodeAt(target, place) : undefined,
    leaves,
  };
}

/** The keywords of a node that a value breaks. */
function misfits(value: Json, node: Schema | undefined): string[] {
  if (node === undefined) return [];
  const [holder, schema] = [{ value: clone(value) }, { properties: { value: node } }];
  const unknown = prune(holder, schema).filter(({ path }) => startsWith(path, ["value"]));
  const { violations } = compileChecker(schema)(holder, "stored");
  const broken = violations.map(({ keyword }) => keyword).filter((keyword) => keyword !== "required");
  return unknown.length > 0 ? [...broken, "properties"] : broken;
}
