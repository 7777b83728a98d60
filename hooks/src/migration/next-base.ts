import type { KubeObject } from "../model/kube.js";
import { expand, formatPath, overlaps, startsWith, valueAt, type Pattern } from "../model/path.js";
import { fillDefaults, prune } from "../schema/coerce.js";
import { EDITED, short, type Digests, type End, type Entry } from "./base.js";
import type { Cell } from "./cell.js";
import { contentCopy } from "./edit.js";
import { isDoubted, type Witness } from "./facts.js";
import { restoredIn } from "./merge.js";
import type { Limits, Migrated, Migrator } from "./pass.js";
import { dropsItems } from "./slots.js";

/** `objects` are as each stage has left it. Of two digests in one table for one path, the later counts. */
export function nextBase(
  pass: Migrated,
  objects: KubeObject[],
  migrator: Migrator,
  limits: Limits,
  witness: Witness,
): Entry[] {
  const { stages } = migrator;
  const stored = new Map<KubeObject, KubeObject>();
  const finishes = limits.mode === "finishes";
  const [watched, fresh, carried, notes]: [Entry[], Entry[], Entry[], Entry[]] = [[], [], [], []];
  let hasSources = false;
  for (const [i, result] of pass.merges.entries()) {
    const shift = stages.findIndex(({ steps }, later) => later > i && steps.some(dropsItems));
    const object = objects[shift - 1] ?? pass.object;
    hasSources ||= !!stages[i]?.sources.some(({ pattern }) => expand(object, pattern).length > 0);
    const within = stored.get(object) ?? asStored(object, migrator);
    stored.set(object, within);
    // A copy is made anew at each pass, so a value is none if what it came from has been taken, or is in a backup.
    const spent = stages[i]?.slots.filter(({ sources, inputs }) =>
      pass.taken.some((path) => [...sources, ...inputs].some((read) => overlaps(read, path))),
    );
    const recalled = restoredIn(result.run);
    for (const cell of result.cells) {
      const ends = [cell, ...cell.sources].map(({ path }) => formatPath(path));
      const isSpent = spent?.includes(cell.slot) || ends.some((end) => recalled.has(end));
      const entries = entriesFor(cell, pass.agreed.has(cell), isSpent, within, limits, witness);
      (pass.agreed.has(cell) ? fresh : carried).push(...entries);
      for (const { pattern, path } of cell.sources.filter((source) => !finishes && isDoubted(migrator, source.pattern)))
        watched.push({ pattern, path, within, digests: { paths: short(valueAt(within, path)) } });
      // A `set` would run again unless its source has gone, and a `default` brings that back.
      const isSourceless = cell.sources.every(({ pattern }) => isDefaulted(migrator, pattern));
      if (finishes && cell.slot.isSet && isSourceless) notes.push(...entries);
    }
  }
  const others = (limits.notes ?? []).filter(([target]) => target && valueAt(pass.object, target.path) !== undefined);
  const hasBase = hasSources || !finishes;
  // An end that this pass has settled keeps its new digests, although it is the input of a `set` too.
  const settled = new Set(fresh.flatMap(({ path, digests }) => (hasBase && digests.paths ? formatPath(path) : [])));
  const theirs = others.flatMap((ends) => ends.filter(({ path }, i) => i === 0 || !settled.has(formatPath(path))));
  return [...(hasBase ? [...watched, ...fresh, ...carried] : []), ...theirs, ...notes];
}

/** The server will prune and fill in defaults, and the digests must be of what it stores. */
function asStored(object: KubeObject, { bridge, isOffline }: Migrator): KubeObject {
  const copy = contentCopy(object);
  if (!isOffline) prune(copy, bridge);
  fillDefaults(copy, bridge);
  return copy;
}

function isDefaulted({ steps }: Migrator, source: Pattern): boolean {
  return steps.some(({ kind, path }) => kind === "default" && startsWith(source, path));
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
  if (!agrees)
    return [cell, ...sources].flatMap((end) => (end.base.paths ? { ...end, digests: end.base, within } : []));
  const now = short(valueAt(within, path));
  const hasSource = sources.some((source) => valueAt(within, source.path) !== undefined);
  const isOurs = verdict === "fill" || (cell.isCopy && cell.gone.length === 0) || (verdict === "stale" && !!cell.gave);
  if (!hasSource && !(slot.mayTurn && (isOurs || base.paths || (slot.isSet && limits.mode === "finishes")))) return [];
  // Law 7: a second `up` would overwrite an edit, or add the same value again.
  const isOnce =
    (slot.isSet && (limits.mode === "finishes" || base.paths === EDITED) && !hasSource) ||
    (slot.adds && verdict === "old");
  const gave = {
    sets: undefined,
    back: undefined,
    [slot.steps[0]?.isReverse ? "back" : "sets"]: isOurs && !isOnce && !isSpent ? now : undefined,
  };
  const alone = isOurs && sources.length > 0 && !hasSource ? "1" : undefined;
  const entry = (end: End, more: Digests): Entry => {
    const paths = short(valueAt(within, end.path));
    const sent = paths && sources.length === 1 && witness.isSent(end.path) ? "1" : undefined;
    return { pattern: end.pattern, path: end.path, within, digests: { paths, sent, ...more } };
  };
  // Where a rollback's own steps have since changed the old end, the new one must not pass for an edit.
  const isOvertaken = slot.steps[0]?.isReverse && now !== short(verdict === "agreed" ? cell.now : cell.value);
  return [
    entry({ pattern, path }, { ...gave, alone, ...(isOnce && now && { paths: EDITED }) }),
    ...sources.map((source) => entry(source, isOvertaken ? { sets: source.digest } : {})),
  ];
}
