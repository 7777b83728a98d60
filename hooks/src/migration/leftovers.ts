import type { Schema } from "../model/crd.js";
import { equal, isObject, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { formatPath, overlaps, startsWith, valueAt, type Path } from "../model/path.js";
import { coerce } from "../schema/coerce.js";
import { comesWith, hasPlace, nodeAt } from "../schema/walk.js";
import { Base, EDITED, short, type Digests, type End, type Entry } from "./base.js";
import { endsAt } from "./cell.js";
import { placesOf, remove } from "./edit.js";
import { restoredBy } from "./merge.js";
import type { Migrated, Migrator } from "./migrate.js";
import type { Slot } from "./slots.js";
import { isOneWay, type Step } from "./step.js";
import { up } from "./up.js";

export interface Leftovers {
  /** What of the new shape has to outlast a rollback, since `up` would not give it back. */
  paths: Set<string>;
  /** The base for the next upgrade, where that could not otherwise tell crdlift's value from a user's. */
  notes: Entry[][];
}

/** A rollback's work on one object. */
interface Rollback {
  pass: Migrated;
  /** What `down` alone makes of the new shape, with none of the edits to the old. */
  down: () => KubeObject;
  /** The steps that it undoes. */
  migrator: Migrator;
  hasRun: (step: Step) => boolean;
}

export function leftovers(stored: KubeObject, older: Schema, rollback: Rollback): Leftovers {
  const { pass: back, migrator: forwards, down, hasRun } = rollback;
  const slots = forwards.stages.flatMap((stage) => stage.slots);
  const isNew = ({ target, sources }: Slot): boolean => comesWith(forwards.bridge, older, target, sources.length > 0);
  const inOldShape = (object: KubeObject): KubeObject => {
    const kept = coerce(object, older).object;
    // The older schema may keep the newer fields as unknown ones.
    for (const { target } of slots.filter(isNew))
      for (const path of placesOf(kept, target).reverse()) remove(kept, path);
    return kept;
  };
  const old = inOldShape(back.object);
  const givenAt = replayed(() => old, forwards);
  const replays = [
    givenAt,
    // A `map` waits for `post`, and so may not have run.
    replayed(
      () => old,
      forwards,
      forwards.steps.filter(({ kind }) => kind !== "map"),
    ),
    // A value that went back whole has had its turn in the merge. Were it to stay, it would undo the edit that has won.
    replayed(() => inOldShape(down()), forwards),
  ];
  const differs = (path: Path): boolean =>
    valueAt(stored, path) !== undefined && replays.every((at) => !equal(valueAt(stored, path), at(path)));

  const base = new Base(stored, forwards.ends, forwards.bridge);
  const restored = restoredBy(back.merges);
  const cells = back.merges.flatMap((merge) => merge.cells);
  const edited = cells.filter(({ verdict }) => verdict === "new");
  const written = new Set(back.written.map(formatPath));
  for (const { path } of edited) written.delete(formatPath(path));
  const isWritten = ({ path }: End): boolean => written.has(formatPath(path));

  const noteOn = (slot: Slot, path: Path): Entry[] => {
    const ends = endsAt(slot, path);
    const [sources, known] = [ends.slice(1), base.find(stored, ends) ?? []];
    const [now, gave] = [short(valueAt(stored, path)), known[0]?.sets];
    const isRestored = restored.has(formatPath(path));
    const note = (target: Digests, source: (end: End, known: Digests) => Digests): Entry[] =>
      ends.map((end, i) => ({ ...end, within: stored, digests: i ? source(end, known[i] ?? {}) : target }));
    const asItWillBe = (end: End): Digests => ({ paths: short(valueAt(old, end.path) ?? givenAt(end.path)) });
    // A source that was there already, and is not from the backup, may be an edit as well.
    const asEdited = (): Entry[] =>
      note({ paths: EDITED, sets: undefined }, (end, { paths }) =>
        valueAt(stored, end.path) === undefined || isWritten(end) || (!paths && restored.has(formatPath(end.path)))
          ? asItWillBe(end)
          : { paths },
      );
    const isAbsent = (end: End): boolean => [stored, old].every((object) => valueAt(object, end.path) === undefined);
    // Sources that went back without a computed value must not pass for a user's removal of that value.
    const haveGoneBack = sources.length > 0 && sources.every((end) => isWritten(end) || (isAbsent(end) && !gave));
    if (haveGoneBack && slot.steps.some(isOneWay) && differs(path)) return asEdited();
    const mayTurn = slot.isSet || slot.steps.some(({ when }) => when);
    // An edit that has gone back is the new base.
    if (gave && now !== gave && sources.length > 0 && !differs(path)) return [];
    if (gave) return mayTurn || isRestored ? note(known[0] ?? {}, (_, digests) => digests) : [];
    if (now && sources.length > 0 && mayTurn && isNew(slot) && !differs(path))
      return note({ paths: now, sets: now }, asItWillBe);
    // Where the older release has the field too, a value that no step has seen is its own, and is yet to be replaced.
    const isNewer = isNew(slot) || (!isRestored && (known[0]?.paths || slot.steps.some(hasRun)));
    return slot.isSet && isNewer && differs(path) ? asEdited() : [];
  };

  const isTarget = (path: Path): boolean => forwards.steps.some(({ target }) => target && overlaps(target, path));
  // An edit to the old end has replaced these. An object may have more fields than that end.
  const replaced = new Set(
    edited
      .flatMap(({ sources, now }) => (isObject(now) ? [] : sources))
      .flatMap(({ path, digest, base }) => (digest === base.paths ? formatPath(path) : [])),
  );
  // A schema has a place for a label, and may have one for any field, without knowing it.
  const isTakenAway = (path: Path): boolean =>
    !hasPlace(older, path) || (!nodeAt(older, path) && valueAt(back.object, path) === undefined);
  const paths = back.taken.filter(
    (path) => isTarget(path) && differs(path) && isTakenAway(path) && !replaced.has(formatPath(path)),
  );
  return {
    paths: new Set(paths.map(formatPath)),
    notes: slots.flatMap((slot) => placesOf(stored, slot.target).map((path) => noteOn(slot, path))),
  };
}

/** What the steps would put at a path again. One from the middle of a chain has what the steps up to there give. */
function replayed(old: () => KubeObject, forwards: Migrator, steps = forwards.steps): (path: Path) => Json | undefined {
  const results: KubeObject[] = [];
  return (path) => {
    const middle = steps.findIndex((step) => step.vacates && !step.when && startsWith(path, step.path));
    const end = middle < 0 ? steps.length : middle;
    results[end] ??= coerce(up(old(), steps.slice(0, end), forwards).object, forwards.bridge).object;
    return valueAt(results[end], path);
  };
}
