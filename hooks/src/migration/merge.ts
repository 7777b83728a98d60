import { childrenIn, clone, equal, isObject, own, setOwn, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { EACH, formatPath, overlaps, valueAt, type Path, type Pattern } from "../model/path.js";
import { coerce } from "../schema/coerce.js";
import { hasPlace, nodeAt } from "../schema/walk.js";
import { short, type Base, type Digests, type End } from "./base.js";
import { contentCopy, placesOf, put, remove } from "./edit.js";
import type { Slot, Stage } from "./slots.js";
import { destination, isMove, type Shapes } from "./step.js";
import { up, type Fault, type Run, type Taken } from "./up.js";

/** What a merge needs to know beside the object. */
export interface Circumstances extends Shapes {
  /** The side of the operator that is running, which wins a conflict under `status`. */
  running?: "old" | "new";
  /** The targets that the old release has too; undefined if nothing says. A `set` replaces a value only there. */
  shared?: readonly Pattern[];
  /** Law 6: the sources that the new release has too, and whether a value that has appeared in one may be its own. */
  doubted?: readonly Pattern[];
  mayBeNew?(hasBase: boolean): boolean;
}

/** What the cluster shows of how an object has been written. */
export interface Witness {
  /** Whether a manifest that can be read has this path. */
  isSent(path: Path): boolean;
  /** Whether the manifest that had an end is known to have dropped it, and not a typed update. */
  isWithdrawn(gone: Path, left: Path): boolean;
  /** Whether a typed update may have dropped an end, and a patch have brought back only a part of it. */
  mayBePart?(path: Path): boolean;
  /** The value of a source that typed updates have erased with its copy, where no fence could stop them. */
  recover?(slot: Slot, source: Path): Json | undefined;
  /** Whether the targets are as this run has left them. It took their base away with their sources. */
  isAsLeft?(): boolean;
  saved?: readonly Taken[];
}

/** One slot, in one list item. */
export interface Cell extends End {
  slot: Slot;
  sources: (End & { base: Digests; digest?: string })[];
  base: Digests;
  /** What the target holds, and what `up` gave it last time. */
  now?: Json;
  gave?: string;
  /** Whether it is crdlift's own copy, unedited. */
  isCopy: boolean;
  /** The ends that have gone since the base. */
  gone: Path[];
  isWithdrawn: boolean;
  verdict: Verdict;
  /** What the target is to hold. */
  value?: Json;
}

/** `stale` is a target that its source has overtaken, and `old` one that is overwritten on other grounds. */
export type Verdict = "agreed" | "fill" | "stale" | "old" | "new" | "conflict";

export interface Merge {
  input: KubeObject;
  cells: Cell[];
  run: Run;
  faults: Fault[];
}

/** Law 3: settles each target between `up` of the old fields and what the object holds, by what each was at the base. */
export function merge(
  object: KubeObject,
  stage: Stage,
  base: Base,
  facts: Circumstances,
  witness: Witness,
  original: KubeObject,
): Merge {
  const shown = (some: KubeObject): KubeObject =>
    coerce({ ...some, metadata: { ...some.metadata, managedFields: undefined } }, facts.bridge).object;
  const stored = shown(object);
  const cells = stage.slots.flatMap((slot) =>
    placesOf(object, slot.target, facts.target).map((path) =>
      cellAt(object, stored, original, slot, path, base, witness),
    ),
  );

  // `up` takes the old shape, so crdlift's own copies come out first. One whose source has gone is all that is left.
  const old = contentCopy(object);
  for (const { slot, path, sources, isCopy, gone, isWithdrawn } of cells) {
    const mayBeDefault = slot.steps.some(({ kind }) => kind === "default");
    const makesParents = (slot.isSet && !mayBeDefault) || sources.some(({ base }) => base.paths);
    if (isWithdrawn || (isCopy && gone.length === 0)) remove(old, path, ({ length }) => length > 1 && makesParents);
    for (const source of sources) {
      const recovered =
        gone.includes(source.path) && gone.includes(path) ? witness.recover?.(slot, source.path) : undefined;
      if (isWithdrawn) remove(old, source.path);
      else if (recovered !== undefined) put(old, source.path, recovered);
    }
  }
  const options = { saved: witness.saved, earlier: stage.earlier, later: stage.later, stored: object };
  const run = up(old, stage.steps, facts, options);
  const given = shown(run.object);
  for (const cell of cells) settle(cell, object, run.object, given, facts, witness);

  // Later steps go on from the side that has won.
  const kept = cells.filter(({ verdict, sources, slot }) => verdict === "new" && (sources.length > 0 || slot.isSet));
  if (kept.length > 0 && stage.steps.length > 1) {
    for (const { sources } of kept) for (const { path } of sources) remove(old, path);
    for (const { path, value } of kept) put(old, path, clone(value ?? null));
    const settled = new Set(kept.map(({ path }) => formatPath(path)));
    const again = up(old, stage.steps, facts, { ...options, settled }).object;
    const [regiven, slots] = [shown(again), [...new Set(kept.map(({ slot }) => slot))]];
    for (const cell of cells) {
      const builds = slots.some(
        (slot) => slot !== cell.slot && cell.slot.inputs.some((input) => overlaps(input, slot.target)),
      );
      if (cell.verdict === "new") cell.value = valueAt(again, cell.path) ?? cell.value;
      else if (builds && valueAt(again, cell.path) !== undefined) settle(cell, object, again, regiven, facts, witness);
    }
  }
  const conflicts = cells
    .filter(({ verdict }) => verdict === "conflict")
    .map(({ path: to, sources, now }): Fault => {
      const { path } = sources.find((source) => valueAt(object, source.path) !== undefined) ?? { path: to };
      return { kind: "conflict", path, to, values: [valueAt(path === to ? run.object : object, path), now] };
    });
  return { input: object, cells, run, faults: [...run.faults, ...conflicts] };
}

export function isDoubted({ doubted = [] }: Circumstances, source: Pattern): boolean {
  return doubted.some((path) => overlaps(path, source));
}

export function endsAt({ target, sources }: Slot, path: Path): [End, ...End[]] {
  const bound = (pattern: Pattern): End => ({
    pattern,
    path: pattern.map((key, i) => (key === EACH ? path[i] : key)) as Path,
  });
  return [{ pattern: target, path }, ...sources.map(bound)];
}

function cellAt(
  object: KubeObject,
  stored: KubeObject,
  original: KubeObject,
  slot: Slot,
  path: Path,
  digests: Base,
  witness: Witness,
): Cell {
  const shownAt = (at: Path): Json | undefined =>
    valueAt(object, at) === undefined ? undefined : (valueAt(stored, at) ?? valueAt(object, at));
  // That an earlier stage has taken its own sources out of this one is no edit.
  const digestAt = (at: Path): string | undefined =>
    short(
      shownAt(at) !== undefined && onlyAdds(shownAt(at), valueAt(original, at)) ? valueAt(original, at) : shownAt(at),
    );
  const ends = endsAt(slot, path);
  const [found = {}, ...bases] = digests.find(object, ends) ?? [];
  const sources = ends.slice(1).map((end, i) => ({ ...end, base: bases[i] ?? {}, digest: digestAt(end.path) }));
  const now = shownAt(path);
  const isBack = !found.paths && now !== undefined && sources.some((end) => valueAt(object, end.path) !== undefined);
  const base = isBack && !slot.adds && witness.isAsLeft?.() ? { paths: short(now) } : found;
  const gave = slot.steps[0]?.isReverse ? base.back : base.sets;
  const all = [{ path, base }, ...sources];
  const gone = all.filter((end) => end.base.paths && valueAt(object, end.path) === undefined);
  // Law 4: one end gone is no removal, unless the manifest that had it now names neither.
  const left = all.filter((end) => valueAt(object, end.path) !== undefined);
  const isWithdrawn =
    all.length === 2 &&
    left.some(
      (end) =>
        gone[0]?.base.sent &&
        short(valueAt(object, end.path)) === end.base.paths &&
        witness.isWithdrawn(gone[0].path, end.path),
    );
  const hasOrigin = sources.some((end) => end.base.paths) || slot.steps.some(({ kind }) => kind !== "move");
  const isCopy = now !== undefined && gave !== undefined && short(now) === gave && hasOrigin;
  return {
    ...ends[0],
    slot,
    sources,
    base,
    now,
    gave,
    isCopy,
    gone: gone.map((end) => end.path),
    isWithdrawn,
    verdict: "agreed",
  };
}

function settle(
  cell: Cell,
  object: KubeObject,
  result: KubeObject,
  given: KubeObject,
  facts: Circumstances,
  witness: Witness,
): void {
  const { slot, sources, path, now } = cell;
  const value = valueAt(result, path);
  const verdict = (cell.verdict = verdictOn(
    cell,
    object,
    value === undefined ? value : (valueAt(given, path) ?? value),
    facts,
  ));
  cell.value = verdict === "new" || verdict === "agreed" ? valueAt(object, path) : value;
  if (now === undefined || value === undefined || sources.length === 0) return;

  // Law 4 again: an end that may have been written from nothing can't have removed the fields that it lacks.
  const mayBePart = (end: Path): boolean => isNewField(facts, path) && !!witness.mayBePart?.(end);
  const isOutsideLists = (below: Path): boolean => below.every((key) => typeof key === "string");
  if (verdict === "new" || verdict === "agreed") {
    // What the bridge has no place for is on its way to a later stage.
    const isPart =
      mayBePart(path) || (!cell.base.paths && sources.some(({ base }) => base.paths) && !witness.isSent(path));
    const isKept = (below: Path): boolean =>
      isOutsideLists(below) && (isPart || !hasPlace(facts.bridge, [...path, ...below]));
    if (isObject(value)) cell.value = withFieldsOf(clone(cell.value ?? now), value, isKept);
    return;
  }
  const homes = slot.steps.map((step, i) => ({
    step,
    home: destination(step.target ?? [], slot.steps.slice(i + 1)) ?? [],
  }));
  const isNewOnly = (below: Path): boolean =>
    !sources.some((source) => hasPlace(facts.bridge, [...source.path, ...below])) &&
    !homes.some(({ step, home }) => (step.value || home.length > path.length) && overlaps(home, [...path, ...below]));
  cell.value = withFieldsOf(clone(value), now, isNewOnly);
  if (verdict === "conflict" && equal(cell.value, now)) cell.verdict = "new";
  const isPart =
    verdict === "stale" &&
    path[0] !== "status" &&
    sources.some(
      (source) =>
        valueAt(object, source.path) !== undefined &&
        (mayBePart(source.path) || (!source.base.paths && !witness.isSent(source.path))),
    );
  if (cell.value === undefined || (isPart && !equal(withFieldsOf(clone(value), now, isOutsideLists), cell.value)))
    cell.verdict = "conflict";
}

function isNewField({ shared }: Circumstances, path: Path): boolean {
  return !!shared?.every((other) => !overlaps(other, path));
}

function verdictOn(cell: Cell, object: KubeObject, given: Json | undefined, facts: Circumstances): Verdict {
  const { slot, path, base, now, gave, gone } = cell;
  const sources = cell.sources.filter(({ digest }) => digest);
  const edited = sources.filter(({ digest, base }) => digest !== base.paths);
  if (equal(given, now)) return "agreed";
  if (edited.some(({ pattern }) => isDoubted(facts, pattern)) && facts.mayBeNew?.(base.paths !== undefined))
    return "conflict";
  if (now === undefined) return "fill";
  if (cell.isWithdrawn || (cell.isCopy && gone.length === 0)) return "stale";
  if (sources.length === 0 && !slot.isSet && !slot.adds) return "old";

  if (base.paths !== undefined) {
    // The result shows an edit to any input, unless the target is one of them, or a source is missing from it.
    const showsInputs = gave !== undefined && slot.inputs.length > 0 && !slot.adds && gone.length === 0;
    // Neither end has changed, but the bridge has room for more, or there are more steps.
    if (short(now) === base.paths && sources.length > 0 && !slot.adds && onlyAdds(now, given)) return "old";
    if (short(given) === gave || (edited.length === 0 && !showsInputs)) return "new";
    if (short(now) === (gave ?? base.paths) && gone.length === 0 && !slot.adds) return "stale";
    if (gone.length > 0 && onlyAdds(now, given)) return "old";
  } else if (slot.adds || onlyAdds(now, given)) return "old";
  // Where the new schema still has a default at the old path, the server puts it back after every move.
  else if (
    sources.length > 0 &&
    sources.every((at) => equal(valueAt(object, at.path), nodeAt(facts.target, at.path)?.default))
  )
    return "new";

  const isMovedHere = slot.steps.some((step) => isMove(step) && step.vacates && equal(step.target, slot.target));
  const isSet = slot.isSet && base.paths === undefined && !(isMovedHere && sources.length > 0);
  const byDefault = isSet ? (isNewField(facts, path) ? "keepNew" : "keepOld") : undefined;
  const rule = slot.steps.findLast(({ onConflict }) => onConflict)?.onConflict ?? byDefault;
  if (rule === "keepOld" || rule === "keepNew") return rule === "keepOld" ? "old" : "new";
  // An operator writes its status again and again, so two of them would conflict in every upgrade.
  return [cell, ...sources].every((end) => end.path[0] === "status") ? (facts.running ?? "new") : "conflict";
}

/** Whether a value has all that another has, as when a move fills in one field of a list's items. */
export function onlyAdds(before: Json | undefined, after: Json | undefined): boolean {
  if (typeof before !== "object" || before === null || typeof after !== "object") return equal(before, after);
  if (
    Array.isArray(before) !== Array.isArray(after) ||
    (Array.isArray(before) && before.length !== childrenIn(after).length)
  )
    return false;
  return childrenIn(before).every(([key, member]) => onlyAdds(member, valueAt(after, [key])));
}

/** The value, with those fields of another that it lacks and that are kept. Undefined if their list items can't be matched. */
function withFieldsOf(
  value: Json,
  other: Json | undefined,
  isKept: (below: Path) => boolean,
  at: Path = [],
): Json | undefined {
  if (Array.isArray(value) && Array.isArray(other)) {
    const merged = (item: Json, i: number): Json | undefined => withFieldsOf(item, other[i], isKept, [...at, i]);
    if (other.every((_, i) => equal(merged({}, i), {}))) return value;
    const items = value.map(merged);
    const isAligned = value.length === other.length && items.filter((item, i) => !equal(item, other[i])).length <= 1;
    return isAligned && items.every((item) => item !== undefined) ? items : undefined;
  }
  if (!isObject(value) || !isObject(other)) return value;
  for (const [key, member] of Object.entries(other)) {
    const mine = own(value, key);
    const merged = mine === undefined ? member : withFieldsOf(mine, member, isKept, [...at, key]);
    if (merged === undefined && mine !== undefined) return undefined;
    if (merged !== undefined && (mine !== undefined || isKept([...at, key]))) setOwn(value, key, merged);
  }
  return value;
}
