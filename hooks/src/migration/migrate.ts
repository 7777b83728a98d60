import { clone, equal, isObject, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { expand, formatPath, overlaps, valueAt, type Path, type Pattern } from "../model/path.js";
import { fillDefaults, prune } from "../schema/coerce.js";
import { misfits } from "../schema/misfits.js";
import { nodeAt } from "../schema/walk.js";
import { Base, EDITED, short, type Digests, type End } from "./base.js";
import { canPut, contentCopy, placesOf, put, remove } from "./edit.js";
import { isDoubted, merge, onlyAdds, type Cell, type Circumstances, type Merge, type Witness } from "./merge.js";
import { dropsItems, stagesOf, type Stage } from "./slots.js";
import { inputsOf, type Step } from "./step.js";
import { up, type Fault } from "./up.js";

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

export type Entry = End & { digests: Digests; within: KubeObject };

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

export const FINISH: Limits = { mode: "finishes", keeps: () => false };
const NO_WITNESS: Witness = { isSent: () => false, isWithdrawn: () => false };

export function migratorFor(steps: readonly Step[], facts: Circumstances): Migrator {
  const ends = steps.flatMap(({ path, target, kind }) => (kind === "refuse" ? [] : [path, target ?? path]));
  return { ...facts, steps, stages: stagesOf(steps, facts), ends };
}

/** One pass over one object. The merges are always those of a pass that finishes, `like`. The limits say what of them is written. */
export function migrate(
  stored: KubeObject,
  migrator: Migrator | undefined,
  limits = FINISH,
  witness = NO_WITNESS,
  like: Migrated | undefined = limits === FINISH ? undefined : migrate(stored, migrator, FINISH, witness),
): Migrated {
  const pass: Migrated = {
    object: stored,
    faults: [],
    merges: [],
    taken: [],
    written: [],
    merged: new Set(),
    agreed: new Set(),
  };
  if (migrator === undefined) return pass;
  const base = new Base(stored, migrator.ends, migrator.bridge);
  const objects: KubeObject[] = [];
  let staying = new Map<Path, Json | undefined>();
  for (const [i, stage] of migrator.stages.entries()) {
    // Once an item may have been dropped, an index means another item to each pass.
    if (stage.steps.some(dropsItems)) [like, staying] = [undefined, new Map<Path, Json>()];
    const result = like?.merges[i] ?? merge(pass.object, stage, base, migrator, witness, stored);
    pass.merges.push(result);
    pass.faults.push(...result.faults);
    if (pass.faults.some(({ kind }) => kind === "failed")) break;
    objects.push((pass.object = written(pass, stage, result, migrator, limits, staying)));
  }
  if (pass.faults.length > 0) return { ...pass, object: stored };
  // Another owner's steps may need the digests of a path that this pass has not settled.
  const settled = [...new Set([...pass.agreed].map(({ slot }) => slot))].flatMap((slot) => [
    slot.target,
    ...slot.sources,
  ]);
  const entries = nextBase(pass, objects, migrator, limits, witness);
  const object = base.write(pass.object, entries, limits.mode === "finishes" ? migrator.ends : settled);
  // What one stage writes, the next may take away again.
  const taken = pass.taken.filter((path) => valueAt(stored, path) !== undefined);
  return { ...pass, object, taken, written: pass.written.filter((path) => valueAt(object, path) !== undefined) };
}

/** `objects` are as each stage has left it. Of two entries for one path, the later counts. */
function nextBase(
  pass: Migrated,
  objects: KubeObject[],
  migrator: Migrator,
  limits: Limits,
  witness: Witness,
): Entry[] {
  const { stages, bridge, isOffline } = migrator;
  const finishes = limits.mode === "finishes";
  const [watched, fresh, carried, notes]: [Entry[], Entry[], Entry[], Entry[]] = [[], [], [], []];
  let hasSources = false;
  for (const [i, result] of pass.merges.entries()) {
    const shift = stages.findIndex(({ steps }, later) => later > i && steps.some(dropsItems));
    const within = contentCopy(objects[shift - 1] ?? pass.object);
    hasSources ||= !!stages[i]?.sources.some(({ pattern }) => expand(within, pattern).length > 0);
    // The server will fill in defaults, and the digests must be of what it stores.
    if (!isOffline) prune(within, bridge);
    fillDefaults(within, bridge);
    // A copy is made anew at each pass, so a value is none if what it came from has been taken, or is in a backup.
    const spent = stages[i]?.slots.filter(({ sources, inputs }) =>
      pass.taken.some((path) => [...sources, ...inputs].some((read) => overlaps(read, path))),
    );
    const recalled = restoredIn(result);
    for (const cell of result.cells) {
      const isSpent = spent?.includes(cell.slot) || recalled.has(formatPath(cell.path));
      const entries = entriesFor(cell, pass.agreed.has(cell), isSpent, within, limits, witness);
      (pass.agreed.has(cell) ? fresh : carried).push(...entries);
      for (const { pattern, path } of cell.sources.filter((source) => !finishes && isDoubted(migrator, source.pattern)))
        watched.push({ pattern, path, within, digests: { paths: short(valueAt(within, path)) } });
      if (finishes && cell.slot.isSet && cell.sources.every(({ digest, base }) => !digest && !base.paths))
        notes.push(...entries);
    }
  }
  const others = (limits.notes ?? []).filter(([target]) => target && valueAt(pass.object, target.path) !== undefined);
  return [...(hasSources || !finishes ? [...watched, ...fresh, ...carried] : []), ...others.flat(), ...notes];
}

/** The paths that hold something from a backup. */
function restoredIn({ run }: Pick<Merge, "run">): Set<string> {
  return new Set(run.restored.flatMap((path) => path.map((_, i) => formatPath(path.slice(0, i + 1)))));
}

/** The object with as much of a merge as the limits allow. */
function written(
  pass: Migrated,
  stage: Stage,
  { cells, run, input: merged }: Merge,
  migrator: Migrator,
  limits: Limits,
  staying: Map<Path, Json | undefined>,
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
  const restored = restoredIn({ run });
  for (const cell of cells) {
    const { path, value, verdict } = cell;
    const changes = !equal(value, valueAt(merged, path));
    // The path may still hold the source of an earlier step.
    const isFree = canPut(object, path) && (cell.now !== undefined || valueAt(object, path) === undefined);
    if (changes && !(isFree && mayWrite(cell, migrator, limits))) continue;
    if (changes) set(path, value);
    if (changes && value !== undefined) pass.written.push(path);
    if (changes && cell.now !== undefined && !cell.isCopy) pass.taken.push(path);
    pass.merged.add(cell);
    const isKnown = !cell.slot.steps.some(({ isBlind }) => isBlind) || restored.has(formatPath(path));
    if (verdict !== "new" && !cell.isWithdrawn && isKnown) pass.agreed.add(cell);
  }
  for (const [path, value] of staying) if (valueAt(object, path) === undefined) set(path, value);
  return equal(object, input) ? input : object;
}

function mayWrite(
  { slot, path, now, value, verdict, sources }: Cell,
  { target, bridge }: Migrator,
  limits: Limits,
): boolean {
  if (limits.mode !== "finishes" && slot.isPost) return false;
  // The bridge has only one type for a field that a later stage drops, or that a newer owner has retyped.
  if (limits.mode !== "finishes" && isObject(value) && misfits(value, nodeAt(bridge, path)).includes("type"))
    return false;
  // An older owner's own steps know only part of what a newer one has put in their targets.
  const mayRefresh = limits.mode !== "fills" || slot.steps.some(({ isReverse }) => isReverse);
  if (verdict === "fill" || (verdict === "stale" && mayRefresh) || (sources.length > 0 && onlyAdds(now, value)))
    return true;
  const isWrapped = slot.steps.some((step) => step.kind === "move" && !step.vacates && !equal(step.path, step.target));
  const isUndecodable = (): boolean => isWrapped || misfits(now ?? null, nodeAt(target, path)).includes("type");
  if (limits.mode === "finishes") return sources.length > 0 || !limits.keeps(path, false) || isUndecodable();
  return limits.mode === "adds" && isUndecodable();
}

/** A cell's part of the next base. Until its ends agree again, that is the one that it had. */
function entriesFor(
  cell: Cell,
  agrees: boolean,
  isSpent: boolean,
  within: KubeObject,
  limits: Limits,
  witness: Witness,
): Entry[] {
  const { slot, path, pattern, sources, base, verdict } = cell;
  if (!agrees) return base.paths ? [cell, ...sources].map((end) => ({ ...end, digests: end.base, within })) : [];
  const now = short(valueAt(within, path));
  const hasSource = sources.some((source) => valueAt(within, source.path) !== undefined);
  const isOurs = verdict === "fill" || (cell.isCopy && cell.gone.length === 0) || (verdict === "stale" && !!cell.gave);
  if (!hasSource && !(slot.mayTurn && (isOurs || base.paths || (slot.isSet && limits.mode === "finishes")))) return [];
  // Law 7: a second `up` would overwrite an edit, or add the same value again.
  const isOnce =
    (slot.isSet && (limits.mode === "finishes" || base.paths === EDITED) && !hasSource) ||
    (slot.adds && verdict === "old");
  const gave = { [slot.steps[0]?.isReverse ? "back" : "sets"]: isOurs && !isOnce && !isSpent ? now : undefined };
  const entry = (end: End, more: Digests): Entry => {
    const paths = short(valueAt(within, end.path));
    const sent = paths && sources.length === 1 && witness.isSent(end.path) ? "1" : undefined;
    return { pattern: end.pattern, path: end.path, within, digests: { paths, sent, ...more } };
  };
  return [
    entry({ pattern, path }, { ...gave, ...(isOnce && now && { paths: EDITED }) }),
    ...sources.map((source) => entry(source, {})),
  ];
}

/** Whether a second `up` would leave the object as the first did. Only a step that feeds itself or an earlier one can spoil that. */
export function isRepeatable(stored: KubeObject, { steps, ...shapes }: Migrator): boolean {
  const feedsBack = steps.some(({ target, kind }, i) =>
    steps
      .slice(0, kind === "map" || kind === "default" ? i : i + 1)
      .some((step) =>
        [step.path, ...inputsOf(step)].some((read) => target && overlaps(read, target) && !step.isReverse),
      ),
  );
  const once = feedsBack ? up(stored, steps, shapes) : undefined;
  if (once === undefined || once.faults.length > 0 || once.applied.size === 0) return true;
  const twice = up(once.object, steps, shapes);
  return twice.faults.length === 0 && equal(twice.object, once.object);
}
