import type { Schema } from "../model/crd.js";
import { clone, equal, isObject, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { expand, startsWith, valueAt, type Path } from "../model/path.js";
import { hasPlace, nodeAt } from "../schema/walk.js";
import { isStamped, laterSide } from "./copy-digests.js";
import { canPut, indexesOf, isEmpty, put, remove, withIndexes } from "./edit.js";
import { movesIn, type Move, type Step } from "./steps.js";

/** What a step did at one path. `original` is true when the path held the stored value, and not one moved there. */
export type Change =
  | { kind: "move"; path: Path; to: Path; original: boolean; outcome: Outcome }
  | { kind: "map" | "drop" | "default"; path: Path; original: boolean };

/** `overruled` is a move whose target already held another value, which stands. */
type Outcome = "copied" | "equal" | "overruled";

export interface Conflict {
  from: Path;
  to: Path;
  values: [Json | undefined, Json | undefined];
}

export interface Run {
  result: KubeObject;
  changes: Change[];
  conflicts: Conflict[];
}

interface State extends Run {
  stored: KubeObject;
  steps: readonly Step[];
  target: Schema;
  inConflict?: "from" | "to";
}

/** Runs every step on a copy of the object. A move in conflict is skipped, unless `inConflict` picks a side. */
export function runSteps(stored: KubeObject, steps: readonly Step[], target: Schema, inConflict?: "from" | "to"): Run {
  const result = { ...clone({ ...stored, metadata: null }), metadata: stored.metadata } as KubeObject;
  const state: State = { stored, steps, target, inConflict, result, changes: [], conflicts: [] };
  for (const step of steps) {
    if (step.kind === "move") move(state, step);
    else if (step.kind === "map") mapValues(state, step);
    else if (step.kind === "default") setDefault(state, step);
    else for (const path of expand(result, step.path).reverse()) drop(state, path);
  }
  return { result, changes: state.changes, conflicts: state.conflicts };
}

/** Where the value now at `path` was before these changes; with `all`, also through moves whose target won. */
export function originOf(path: Path, changes: readonly Change[], all = false): Path {
  return changes.reduceRight<Path>((at, change) => {
    const brought = change.kind === "move" && (all || change.outcome === "copied") && startsWith(at, change.to);
    return brought ? [...change.path, ...at.slice(change.to.length)] : at;
  }, path);
}

function isOriginal(state: State, path: Path): boolean {
  return equal(originOf(path, state.changes), path);
}

function move(state: State, step: Move): void {
  const earlier = [...state.changes];
  const leaving: Path[] = [];
  for (const from of expand(state.result, step.from)) {
    const to = withIndexes(step.to, indexesOf(step.from, from));
    const original = equal(originOf(from, earlier), from);
    const inPlace = startsWith(to, from) || startsWith(from, to);
    const outcome = inPlace ? reshape(state, from, to) : carry(state, from, to, earlier);
    if (outcome === undefined) continue;
    state.changes.push({ kind: "move", path: from, to, original, outcome });
    // Taking one item from a longer list would shift the next into its place, to be moved by the next run.
    const list = typeof step.from.at(-1) === "number" ? valueAt(state.result, from.slice(0, -1)) : undefined;
    if (!inPlace && !(Array.isArray(list) && list.length > 1)) leaving.push(from);
  }
  for (const path of leaving.reverse()) removeWithEmptyParents(state, path);
}

/** Undefined if the move can't be made. */
function carry(state: State, from: Path, to: Path, earlier: readonly Change[]): Outcome | undefined {
  const [value = null, present] = [valueAt(state.result, from), valueAt(state.result, to)];
  if (equal(value, present)) return "equal";
  // Where the new schema still has a default at the old path, the server puts it back after every move.
  if (present !== undefined && equal(value, nodeAt(state.target, from)?.default) && !isStamped(state.stored)) {
    return "overruled";
  }
  let winner: "from" | "to" | undefined = "from";
  if (!canPut(state.result, to)) winner = undefined;
  else if (present !== undefined) {
    const ends = movesIn(state.steps).flatMap((step) => [step.from, step.to]);
    winner = laterSide(state.stored, ends, originOf(from, earlier), originOf(to, earlier)) ?? state.inConflict;
  }
  if (winner === undefined) return void state.conflicts.push({ from, to, values: [value, present] });
  if (winner === "from") put(state.result, to, clone(value));
  return winner === "from" ? "copied" : "overruled";
}

/** A move into or out of the value's own path: `port` to `port.number`, or back. */
function reshape(state: State, from: Path, to: Path): "copied" | undefined {
  const value = valueAt(state.result, from) ?? null;
  if (to.length > from.length) {
    if (isWrapped(state, value, from, to)) return undefined;
    const wrapper = {};
    put(wrapper, ["value", ...to.slice(from.length)], value);
    put(state.result, from, valueAt(wrapper, ["value"]) ?? null);
    return "copied";
  }
  const alone = {};
  put(alone, ["value", ...from.slice(to.length)], value);
  const container = valueAt(state.result, to);
  if (!equal(container, valueAt(alone, ["value"]))) {
    return void state.conflicts.push({ from, to, values: [value, container] });
  }
  put(state.result, to, value);
  return "copied";
}

function isWrapped(state: State, value: Json, from: Path, to: Path): boolean {
  if (value === null) return true;
  if (typeof to[from.length] === "number") return Array.isArray(value);
  if (!isObject(value)) return false;
  const fitsAsItIs = Object.keys(value).some((key) => hasPlace(state.target, [...from, key]));
  return isEmpty(value) || fitsAsItIs || valueAt(state.result, to) !== undefined;
}

function mapValues(state: State, step: Extract<Step, { kind: "map" }>): void {
  for (const path of expand(state.result, step.path)) {
    const value = valueAt(state.result, path);
    const text = typeof value === "object" ? undefined : String(value);
    const pair = step.pairs.find(([from]) => from === text || equal(from, value));
    if (pair === undefined || equal(pair[1], value)) continue;
    state.changes.push({ kind: "map", path, original: isOriginal(state, path) });
    put(state.result, path, clone(pair[1]));
  }
}

/** Like a schema's default, it makes no parent, except one that the new schema requires. */
function setDefault(state: State, step: Extract<Step, { kind: "default" }>): void {
  const listDepth = step.path.findLastIndex((segment) => typeof segment === "symbol") + 1;
  for (const item of expand(state.result, step.path.slice(0, listDepth))) {
    const path = [...item, ...step.path.slice(listDepth)] as Path;
    const hasParents = path.slice(0, -1).every((segment, depth) => {
      const required = nodeAt(state.target, path.slice(0, depth))?.required?.includes(segment as string) === true;
      return required || valueAt(state.result, path.slice(0, depth + 1)) !== undefined;
    });
    if (valueAt(state.result, path) !== undefined || !hasParents || !canPut(state.result, path)) continue;
    state.changes.push({ kind: "default", path, original: false });
    put(state.result, path, clone(step.value));
  }
}

function drop(state: State, path: Path): void {
  state.changes.push({ kind: "drop", path, original: isOriginal(state, path) });
  removeWithEmptyParents(state, path);
}

/** An emptied parent goes too if the new schema has no place for it. Where it has, `{}` may mean something. */
function removeWithEmptyParents(state: State, path: Path): void {
  remove(state.result, path);
  for (let parent = path.slice(0, -1); typeof parent.at(-1) === "string"; parent = parent.slice(0, -1)) {
    if (!isEmpty(valueAt(state.result, parent)) || hasPlace(state.target, parent)) return;
    remove(state.result, parent);
  }
}
