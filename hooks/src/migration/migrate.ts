import type { Schema } from "../model/crd.js";
import { clone, equal, fingerprint, own, setOwn, type JsonObject } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { withEntries } from "../model/patch.js";
import {
  anyIndex,
  EACH,
  expand,
  formatPath,
  overlaps,
  startsWith,
  valueAt,
  type Path,
  type Pattern,
} from "../model/path.js";
import { fillDefaults } from "../schema/coerce.js";
import { sameShape } from "../schema/shape.js";
import { nodeAt } from "../schema/walk.js";
import type { Change, Migrator, Run } from "./changes.js";
import { COPIED_ANNOTATION, stamp, stampOf, type Digests, type Ends } from "./copy-digests.js";
import { canPut, comparePaths, indexesOf, put } from "./edit.js";
import { uses } from "./expression.js";
import { runSteps } from "./run-steps.js";
import { destination, inputsOf, movesIn, pathsOf, targetOf, vacates, type CompiledStep } from "./steps.js";

export type { Migrator };

export interface Migrated extends Run {
  stored: KubeObject;
  /** The steps that were left out, since they wait for the rollout. */
  waiting?: readonly CompiledStep[];
}

/** `result` is the object in the new shape alone. */
export function migrate(stored: KubeObject, migrator: Migrator): Migrated {
  const { steps, bridge, moved } = migrator;
  const applies = steps.some((step) => {
    const [path] = pathsOf(step);
    const holder = typeof path.at(-1) === "symbol" ? path.slice(0, -1) : path;
    return step.kind === "default" || step.kind === "set" || expand(stored, holder).length > 0;
  });
  if (!applies) return unmigrated(stored);
  const run = runSteps(stored, migrator);
  if (run.conflicts.length === 0 || run.faults.length > 0) return { stored, ...run };
  const [viaOld, viaNew] = [runSteps(stored, migrator, "from"), runSteps(stored, migrator, "to")];
  // An old path written after its move, as by an operator that is still shutting down, is the later side.
  if (moved?.has(movedFingerprint(stored, migrator)) && viaOld.conflicts.length === 0) return { stored, ...viaOld };
  // Two values that come to the same, once later steps and defaults have had their say, are no conflict.
  const agree =
    viaNew.conflicts.length === 0 && equal(defaulted(viaOld.result, bridge), defaulted(viaNew.result, bridge));
  const unedited = viaNew.changes.map((change) =>
    change.kind === "move" && change.outcome === "overruled" ? { ...change, outcome: "equal" as const } : change,
  );
  return agree ? { stored, ...viaNew, changes: unedited } : { stored, ...run };
}

export function unmigrated(stored: KubeObject): Migrated {
  return { stored, result: stored, changes: [], conflicts: [], faults: [], applied: [] };
}

/** Of an object and what it holds at the new paths. */
export function movedFingerprint(object: KubeObject, { steps }: Migrator): number {
  const ends = movesIn(steps).flatMap(({ from }) => [destination(from, steps) ?? []]);
  const values = ends.map((end) => end.length > 0 && expand(object, end).map((path) => valueAt(object, path)));
  return fingerprint([object.metadata.uid, values]);
}

/** Whether a second run would change the result again, as steps that feed earlier ones do. */
export function isRepeatable({ result, changes, conflicts, faults }: Migrated, migrator: Migrator): boolean {
  if (changes.length === 0 || conflicts.length + faults.length > 0) return true;
  const again = runSteps(result, migrator);
  return again.conflicts.length + again.faults.length === 0 && equal(again.result, result);
}

/** Whether one object can hold the values from before and after a change at once. On a retyped path it can't. */
export function canKeep(change: Change, { bridge, target }: Migrator): boolean {
  if (!change.original || ("isRetyped" in change && change.isRetyped)) return false;
  if (change.kind === "move") return !overlaps(change.path, change.to);
  const [before, after] = [bridge, target].map((schema) => nodeAt(schema, anyIndex(change.path)));
  return before === undefined || after === undefined || sameShape(before, after);
}

/** The migrated object with the old values put back for the changes that `keeps` picks, and digests to match. */
export function keeping(migrated: Migrated, migrator: Migrator, keeps: (change: Change) => boolean): KubeObject {
  const { stored, result, changes, conflicts } = migrated;
  // Digests that can't settle a conflict must stay as they are, or the next run would think it settled.
  if (conflicts.length + migrated.faults.length > 0) return stored;
  // The middle of a chain of moves may be what the running operator reads. It stays, with the value that went through it.
  const isMiddle = (change: Change): boolean =>
    change.kind === "move" && !change.original && valueAt(stored, change.path) !== undefined;
  const kept = changes.filter((at) => canKeep({ ...at, original: at.original || isMiddle(at) }, migrator) && keeps(at));
  kept.push(...changes.filter((change) => wouldRepeat(change, kept) && !kept.includes(change)));
  const object = kept.length === 0 ? result : clone(result);
  putBack(object, stored, kept);
  const bothShapes = kept.some(({ kind }) => kind === "move");
  // The server will fill in defaults, and the digests must be of what it stores.
  const settled = changes.length === 0 ? object : defaulted(object, migrator.bridge);
  const targets = (outcome: string): Path[] =>
    changes.flatMap((change) => (change.kind === "move" && change.outcome === outcome ? [change.to] : []));
  const ahead = targets("overruled");
  // What has been put back is the client's, whatever went through its path.
  const copied = targets("copied").filter((to) => !kept.some(({ original, path }) => original && startsWith(to, path)));
  const sets = setDigests(migrated, migrator, kept, keeps);
  const digests = stamp(settled, endsOf(migrated, migrator, bothShapes), { ahead, copied, sets });
  return withDigests(settled, digests);
}

function endsOf({ waiting = [] }: Migrated, { steps }: Migrator, bothShapes: boolean): Ends {
  const ends = (some: readonly CompiledStep[]): Pattern[] => movesIn(some).flatMap(pathsOf);
  const [made, pending] = [ends(steps.filter((step) => !waiting.includes(step))), ends(waiting)];
  // Where old digests may mislead, none is safer: values that differ are then a conflict.
  const misleads = pending.some((end) => end.includes(EACH) || made.some((other) => overlaps(end, other)));
  return { known: ends(steps), stamped: bothShapes ? made : [], untouched: misleads ? [] : pending };
}

function putBack(object: KubeObject, stored: KubeObject, kept: readonly Change[]): void {
  let last: Path = [];
  for (const change of kept.toSorted((a, b) => comparePaths(a.path, b.path))) {
    const { path, kind, original } = change;
    const value = kind === "move" && !original ? change.value : valueAt(stored, path);
    const [list, whole] = [object, stored].map((root) => valueAt(root, path.slice(0, -1)));
    // An item that left its list goes back between the others.
    const isShort = Array.isArray(list) && Array.isArray(whole) && list.length < whole.length;
    const hasLeft = isShort && original && (kind === "move" || kind === "drop") && !equal(path, last);
    last = path;
    if (value === undefined || !canPut(object, path)) continue;
    if (hasLeft) list.splice(path.at(-1) as number, 0, clone(value));
    else put(object, path, clone(value));
  }
}

/** A value that adds to what its path held waits for its other inputs to go, or the next run would add them again. */
function wouldRepeat(change: Change, kept: readonly Change[]): boolean {
  if (change.kind !== "set" || !change.original) return false;
  const { step, path } = change;
  const inputs = sourcesOf(step);
  const addsToItself =
    inputs.some((input) => startsWith(input, path)) || (step.kind === "set" && uses(step.value, "self"));
  return addsToItself && kept.some((other) => inputs.some((input) => overlaps(input, other.path)));
}

function sourcesOf(step: CompiledStep): Pattern[] {
  return [...inputsOf(step), ...(step.kind === "move" ? [step.from] : [])];
}

/** What each `set` computed, for as long as the step could run on this object again and mistake it for a user's value. */
function setDigests(
  { stored, changes }: Migrated,
  { steps }: Migrator,
  kept: readonly Change[],
  keeps: (change: Change) => boolean,
): Digests {
  const known = steps.map((step) => formatPath(targetOf(step)));
  const sets = Object.fromEntries(Object.entries(stampOf(stored).sets).filter(([path]) => !known.includes(path)));
  const replaced = changes.filter(({ kind, original }) => kind === "set" && original);
  for (const change of changes) {
    if (change.kind !== "set" || replaced.some(({ path }) => equal(path, change.path))) continue;
    const { step, path, digest, outcome } = change;
    const inputs = sourcesOf(step);
    const reads = (other: Pattern): boolean => inputs.some((input) => overlaps(input, other));
    const losesInput = steps.some((other) => vacates(other) && reads(pathsOf(other)[0]));
    if (!keeps(change) && !kept.some((other) => reads(other.path)) && (outcome !== "overruled" || losesInput)) continue;
    const pattern = targetOf(step);
    setOwn(sets, formatPath(pattern), { ...own(sets, formatPath(pattern)), [indexesOf(pattern, path).join()]: digest });
  }
  return sets;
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
