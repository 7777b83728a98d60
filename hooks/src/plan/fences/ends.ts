import type { Migrator } from "../../migration/migrate.js";
import type { Slot } from "../../migration/slots.js";
import { isMove, type Step } from "../../migration/step.js";
import { digest, equal } from "../../model/json.js";
import { EACH, formatPath, overlaps, type Pattern } from "../../model/path.js";
import { nodeAt } from "../../schema/walk.js";

/** Tells a patch or an apply, which keeps it, from a typed update, which drops it. Only a bridge declares it. */
export const MARKER = "crdliftBridge";
/** Beside the marker: a copy of each end that has nothing which its other end lacks, where no rule can compare the two. */
export const SPARE = "crdliftSpare";

/** One end of a move, which the other operator's typed update drops. */
export interface End {
  path: Pattern;
  isSource: boolean;
  slots: Slot[];
  /** The steps that lead away from a source, or up to a target. */
  route: Step[];
  /** The other end, and those beyond it in a chain. */
  others: Pattern[];
  /** Those of them that are the same setting, so that a new value there replaces this one. */
  twins: Pattern[];
  /** Whether a rule can compare it with its other end. */
  isComparable: boolean;
  /** The end itself, or the outermost list that it is in, and the key of its spare copy. */
  holder: Pattern;
  key: string;
}

/**
 * Steps to be fenced. A target is an end even if the CRD has had it for some time: after an upgrade that never rolled
 * out, the operator that runs may not.
 */
export interface Fenced extends Migrator {
  /** The targets that are on their way out, so that only their sources are ends. */
  leaving?: Pattern[];
}

const known = new WeakMap<Fenced, End[]>();

export function endsOf(migrator: Fenced): End[] {
  const ends = known.get(migrator) ?? findEnds(migrator);
  known.set(migrator, ends);
  return ends;
}

/** `/status` has a marker of its own, since a write to it leaves the rest of the object as it is. */
export function halfOf([top]: Pattern): string[] {
  return top === "status" ? [top] : [];
}

/** A field that a `set` derives from a moved value is no home for that value. */
function carriers(slots: Slot[]): Slot[] {
  const moved = slots.filter(({ steps }) => steps.some((step) => isMove(step) && step.vacates));
  return moved.length > 0 ? moved : slots;
}

function findEnds({ stages, bridge, leaving = [] }: Fenced): End[] {
  const slots = stages.flatMap((stage) => stage.slots).filter(({ sources }) => sources.length > 0);
  const steps = stages.flatMap((stage) => stage.steps);
  const slotsAt = (path: Pattern, isSource: boolean): Slot[] =>
    slots.filter(({ sources, target }) => (isSource ? sources : [target]).some((end) => overlaps(end, path)));
  const carriedBy = (slot: Slot): Pattern[] => slot.sources.filter((at) => carriers(slotsAt(at, true)).includes(slot));
  const beyond = (path: Pattern, isSource: boolean, sourcesOf: typeof carriedBy, depth = stages.length): Pattern[] =>
    (depth === 0 ? [] : carriers(slotsAt(path, isSource)))
      .flatMap((slot) => (isSource ? [slot.target] : sourcesOf(slot)))
      .flatMap((next) => [next, ...beyond(next, isSource, sourcesOf, depth - 1)]);
  const endAt = (path: Pattern, isSource: boolean): End => {
    const own = slotsAt(path, isSource);
    const reached = (sourcesOf: typeof carriedBy): Pattern[] =>
      unique(beyond(path, isSource, sourcesOf)).filter((end) => !overlaps(end, path));
    const others = reached(({ sources }) => sources);
    const isOwn = (step: Step): boolean => own.some((slot) => slot.steps.includes(step));
    const isPlain = own.every(({ steps }) =>
      steps.every(({ kind, value, when, vacates }) => kind === "move" && vacates && !value && !when),
    );
    const isScalar = [path, ...others].every(
      (end) => !end.includes(EACH) && !["object", "array", undefined].includes(nodeAt(bridge, end)?.type),
    );
    const holder = path.includes(EACH) ? path.slice(0, path.indexOf(EACH)) : path;
    const key = `${isSource ? "from" : "to"}${digest(formatPath(path)).slice(0, 6)}`;
    return {
      path,
      isSource,
      slots: own,
      route: isSource ? steps.slice(steps.findIndex(isOwn)) : steps.slice(0, steps.findLastIndex(isOwn) + 1),
      others,
      twins: reached(carriedBy),
      isComparable: isPlain && isScalar && others.length === 1,
      holder,
      key,
    };
  };
  const sources = unique(slots.flatMap((slot) => slot.sources));
  const targets = slots.map(({ target }) => target).filter((target) => !leaving.some((other) => equal(other, target)));
  return [...sources.map((path) => endAt(path, true)), ...targets.map((path) => endAt(path, false))];
}

function unique(paths: Pattern[]): Pattern[] {
  return paths.filter((path, i) => paths.findIndex((other) => equal(other, path)) === i);
}
