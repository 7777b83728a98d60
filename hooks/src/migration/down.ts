import type { Schema } from "../model/crd.js";
import { equal, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { formatPath, overlaps, startsWith, valueAt, type Path, type Pattern } from "../model/path.js";
import { coerce } from "../schema/coerce.js";
import { comesWith, hasPlace, nodeAt } from "../schema/walk.js";
import { Base, EDITED, short, type End, type Entry } from "./base.js";
import { placesOf, remove } from "./edit.js";
import { endsAt } from "./cell.js";
import { restoredBy } from "./merge.js";
import type { Migrated, Migrator } from "./migrate.js";
import type { Slot } from "./slots.js";
import { destination, isMove, isOneWay, type Step } from "./step.js";
import { up } from "./up.js";

/** The steps that lead back to an older schema. `up` of these is `down`. */
export function reversed(steps: readonly Step[], older: Schema, hasRun: (step: Step) => boolean = () => true): Step[] {
  return steps.reduce<Step[]>((later, step) => {
    // A path that an earlier step has vacated meant something else in the older release.
    const homeOf = (path: Pattern): Pattern | undefined =>
      later.reduce<Pattern | undefined>((at, other) => {
        const isVacated =
          at &&
          ((isMove(other) && other.vacates) || other.kind === "drop") &&
          equal(other.target, at) &&
          !equal(path, step.path);
        return at && !isVacated ? destination(at, [other]) : undefined;
      }, path);
    // The older schema says nothing of the parts of a computed value.
    const isPart = (path: Pattern): boolean =>
      later.some((other) => other.value && path.length > other.path.length && startsWith(path, other.path));
    const action = step.reverse({
      nodeAt: (path) => (isPart(path) ? undefined : homeOf(path) && nodeAt(older, homeOf(path) ?? [])),
      hasPlace: (path) => !!homeOf(path) && hasPlace(older, homeOf(path) ?? []),
      hasRun: hasRun(step),
    });
    const { id, key, migration, kind, written } = step;
    return action ? [{ ...action, id, key, migration, kind, written, isReverse: true }, ...later] : later;
  }, []);
}

export interface Leftovers {
  paths: Set<string>;
  notes: Entry[][];
}

/**
 * What of the new shape has to outlast a rollback, since `up` would not give it back. The result of a `set` keeps its base,
 * or gets one that says that it has been edited. Otherwise the next upgrade could not tell whose it is.
 */
export function leftovers(
  stored: KubeObject,
  back: Migrated,
  forwards: Migrator,
  older: Schema,
  hasRun: (step: Step) => boolean,
): Leftovers {
  const slots = forwards.stages.flatMap((stage) => stage.slots);
  const isNew = ({ target, sources }: Slot): boolean => comesWith(forwards.bridge, older, target, sources.length > 0);
  const old = coerce(back.object, older).object;
  // The older schema may keep the newer fields as unknown ones.
  for (const { target } of slots.filter(isNew)) for (const path of placesOf(old, target).reverse()) remove(old, path);
  const base = new Base(stored, forwards.ends, forwards.bridge);
  const restored = restoredBy(back.merges);
  const written = new Set(back.written.map(formatPath));
  const results: KubeObject[] = [];
  const givenAt = (path: Path): Json | undefined => {
    // A path from the middle of a chain has what the steps up to there give.
    const middle = forwards.steps.findIndex((step) => step.vacates && !step.when && startsWith(path, step.path));
    const end = middle < 0 ? forwards.steps.length : middle;
    results[end] ??= coerce(up(old, forwards.steps.slice(0, end), forwards).object, forwards.bridge).object;
    return valueAt(results[end], path);
  };
  const differs = (path: Path): boolean =>
    valueAt(stored, path) !== undefined && !equal(valueAt(stored, path), givenAt(path));
  const noteOn = (slot: Slot, path: Path): Entry[] => {
    const ends = endsAt(slot, path);
    const known = base.find(stored, ends) ?? [];
    // A source that was there already, and is not from the backup, may be an edit as well.
    const digestOf = (at: Path, i: number): string | undefined =>
      valueAt(stored, at) === undefined ||
      written.has(formatPath(at)) ||
      (!known[i]?.paths && restored.has(formatPath(at)))
        ? short(valueAt(old, at) ?? givenAt(at))
        : known[i]?.paths;
    const asEdited = (): Entry[] =>
      ends.map((end, i) => ({
        ...end,
        within: stored,
        digests: { paths: i ? digestOf(end.path, i) : EDITED, sets: undefined },
      }));
    // A source that went back without a computed value must not pass for a user's removal of that value.
    const hasGoneBack = (end: End): boolean =>
      valueAt(stored, end.path) === undefined && !known[0]?.sets ? true : written.has(formatPath(end.path));
    if (ends[1] && ends.slice(1).every(hasGoneBack) && slot.steps.some(isOneWay) && differs(path)) return asEdited();
    const mayTurn = slot.isSet || slot.steps.some(({ when }) => when);
    if (!mayTurn && !(known[0]?.sets && restored.has(formatPath(path)))) return [];
    if (known[0]?.sets) return ends.map((end, i) => ({ ...end, within: stored, digests: known[i] ?? {} }));
    const [now, isMoved] = [short(valueAt(stored, path)), ends.length > 1 && isNew(slot)];
    if (now && isMoved && !differs(path))
      return ends.map((end, i) => ({
        ...end,
        within: stored,
        digests: i ? { paths: short(valueAt(old, end.path)) } : { paths: now, sets: now },
      }));
    // Where the older release has the field too, a value that no step has seen is its own, and is yet to be replaced.
    const isNewer = isNew(slot) || known[0]?.paths || slot.steps.some(hasRun);
    return slot.isSet && isNewer && differs(path) && !restored.has(formatPath(path)) ? asEdited() : [];
  };
  const sets = slots.filter(({ steps }) => steps.some((step) => step.creates || step.when || isOneWay(step)));
  const isTarget = (path: Path): boolean => forwards.steps.some(({ target }) => target && overlaps(target, path));
  // crdlift's own copy, which an edit to the old end has overtaken.
  const stale = back.merges
    .flatMap(({ cells }) => cells.flatMap(({ verdict, sources }) => (verdict === "new" ? sources : [])))
    .filter(({ digest, base }) => digest === base.sets);
  const known = new Set(stale.map(({ path }) => formatPath(path)));
  // A schema has a place for a label, and may have one for any field, without knowing it.
  const isTakenAway = (path: Path): boolean =>
    !hasPlace(older, path) || (!nodeAt(older, path) && valueAt(back.object, path) === undefined);
  const paths = back.taken.filter(
    (path) => isTarget(path) && differs(path) && isTakenAway(path) && !known.has(formatPath(path)),
  );
  return {
    paths: new Set(paths.map(formatPath)),
    notes: sets.flatMap((slot) => placesOf(stored, slot.target).map((path) => noteOn(slot, path))),
  };
}
