import { equal } from "../model/json.js";
import { overlaps, startsWith, type Pattern } from "../model/path.js";
import { isInShape } from "../schema/walk.js";
import { destination, inputsOf, lastReader, type Shapes, type Step } from "./step.js";

/** A path of the new shape that steps write, and the paths of the old shape that its value comes from. */
export interface Slot {
  target: Pattern;
  sources: Pattern[];
  /** The steps that its value goes through, and what else their expressions read. */
  steps: Step[];
  inputs: Pattern[];
  /** Whether its value builds on what the path held, and whether a `set` gives it. Either is done once (law 7). */
  adds: boolean;
  isSet: boolean;
  isPost: boolean;
  /** Whether a later pass must know the value for a copy: `up` may no longer give it, or a step would read it. */
  mayTurn: boolean;
}

/** Steps that are merged as one. A shape from the middle of a chain lies between two stages, where the CRD has it. */
export interface Stage {
  steps: Step[];
  /** The steps of the stages before and after it. */
  earlier: Step[];
  later: Step[];
  slots: Slot[];
  sources: { pattern: Pattern; isMoved: boolean }[];
}

export function dropsItems({ path, target, vacates }: Step): boolean {
  return !target && !!vacates && typeof path.at(-1) !== "string";
}

export function stagesOf(steps: readonly Step[], shapes: Shapes): Stage[] {
  const groups: Step[][] = [];
  let sharing: { until: number; group: Step[] } | undefined;
  for (const [i, step] of steps.entries()) {
    const until = steps.indexOf(lastReader(step, steps));
    // A step joins the last stage that it depends on. Moves that share a source must be in one, with all between them.
    const depth = until > i ? groups.length - 1 : groups.findLastIndex((group) => group.some((at) => isTied(at, step)));
    const joined = groups[Math.max(0, depth)];
    const index = joined && depth >= 0 && begins(step, joined, shapes) ? depth + 1 : Math.max(0, depth);
    const group = sharing && i <= sharing.until ? sharing.group : (groups[index] ??= []);
    group.push(step);
    sharing = { until: Math.max(until, sharing?.until ?? 0), group };
  }
  return groups.map((group, i) => stageOf(group, groups.slice(0, i).flat(), groups.slice(i + 1).flat()));
}

/** Whether the order of two steps may matter. */
function isTied(a: Step, b: Step): boolean {
  const [mine = [], theirs = []] = [a, b].map((step) => [step.path, step.target ?? step.path, ...inputsOf(step)]);
  return (
    a.isReverse !== b.isReverse ||
    [a, b].some(dropsItems) ||
    mine.some((path) => theirs.some((other) => overlaps(path, other)))
  );
}

/** Whether a step needs what these have written to be settled first. */
function begins(step: Step, group: Step[], { bridge, isOffline }: Shapes): boolean {
  const reads = step.vacates ? [step.path] : step.kind === "set" ? inputsOf(step) : [];
  const targets = group.flatMap(({ target, vacates, kind }) => (target && (vacates || kind === "set") ? [target] : []));
  const read = targets.flatMap((target) => reads.flatMap((at) => (overlaps(at, target) ? [longer(at, target)] : [])));
  // A field that is put into a moved object gets a base and a fence of its own.
  const written = (step.vacates || step.kind === "set") && step.target ? step.target : [];
  const middle = read.length === 0 && targets.some((target) => isFieldOf(written, target)) ? [written] : read;
  return (
    group[0]?.isReverse !== step.isReverse ||
    [step, ...group].some(dropsItems) ||
    middle.some((path) => isOffline || isInShape(bridge, path))
  );
}

function stageOf(steps: Step[], earlier: Step[], following: Step[]): Stage {
  const targets = steps.flatMap((step, i) => {
    const { path, target, vacates } = step;
    const written = dropsItems(step) ? path.slice(0, -1) : vacates ? target : target && shorter(path, target);
    if (written === undefined) return [];
    const later = steps.slice(i + 1);
    // Where a later move has a condition, the value may end up at either path.
    const homes = [later, later.filter(({ when }) => !when)].map((some) => destination(target ?? written, some));
    return homes.flatMap((home) =>
      home ? [outside(overlaps(home, written) ? shorter(home, written) : home, path)] : [],
    );
  });
  const sources = steps.flatMap(({ path, vacates, target }, i) => {
    const home = destination(path, steps.slice(i));
    const isBrought = steps.slice(0, i).some((at) => at.vacates && at.target && startsWith(path, at.target));
    const leaves = target || vacates ? !home || !overlaps(home, path) || (vacates && !target) : false;
    const isItem = !target && typeof path.at(-1) !== "string";
    return leaves && !isBrought && !isItem
      ? [{ pattern: outside(path, home ?? path), isMoved: !!home && !equal(home, path) }]
      : [];
  });
  const patterns = outermost(sources.map(({ pattern }) => pattern));
  return {
    steps,
    earlier,
    later: following,
    slots: outermost(targets).map((target) => slotOf(target, steps, patterns, earlier)),
    sources: patterns.map((pattern) => ({
      pattern,
      isMoved: sources.some((at) => at.isMoved && overlaps(at.pattern, pattern)),
    })),
  };
}

function slotOf(target: Pattern, all: Step[], sources: Pattern[], earlier: Step[]): Slot {
  const [steps, read] = feeding(target, all);
  const own = steps.filter((step) =>
    overlaps(destination(step.target ?? step.path, all.slice(all.indexOf(step) + 1)) ?? [], target),
  );
  const feeds = sources.filter((source) => !overlaps(source, target) && read.some((path) => overlaps(path, source)));
  const addsToItself = (step: Step): boolean =>
    inputsOf({ ...step, when: undefined }).some((input) => startsWith(input, step.target ?? step.path));
  const isRead = all.some((step) => inputsOf(step).some((input) => overlaps(input, target)));
  return {
    target,
    mayTurn:
      isRead || feeds.length > 0 || own.some(({ kind, when, isReverse }) => when || (kind === "set" && !isReverse)),
    sources: outermost(feeds.map((source) => outside(source, target))),
    steps: own,
    inputs: steps.flatMap((step) => inputsOf(step)),
    adds: own.some(addsToItself),
    isSet: own.some(({ kind, isReverse }) => kind === "set" && !isReverse),
    isPost: feeding(target, [...earlier, ...all])[0].some(({ isPost }) => isPost),
  };
}

/** The steps that a path's value depends on, and all that they read. */
function feeding(target: Pattern, steps: Step[]): [Step[], Pattern[]] {
  const read = [target];
  const feeders = steps.toReversed().filter((step) => {
    const written = dropsItems(step) ? step.path : step.target;
    return written && read.some((path) => overlaps(path, written)) && read.push(step.path, ...inputsOf(step));
  });
  return [feeders.reverse(), read];
}

/** A list that only one end of a move is in counts as a whole: its items have no counterparts to be compared with. */
function outside(end: Pattern, other: Pattern): Pattern {
  const cut = end.findIndex(
    (key, i) =>
      typeof key === "number" || (typeof key === "symbol" && !equal(end.slice(0, i + 1), other.slice(0, i + 1))),
  );
  return cut < 0 ? end : end.slice(0, cut);
}

function isFieldOf(path: Pattern, object: Pattern): boolean {
  return (
    path.length > object.length &&
    startsWith(path, object) &&
    path.slice(object.length).every((key) => typeof key === "string")
  );
}

function shorter(a: Pattern, b: Pattern): Pattern {
  return a.length < b.length ? a : b;
}

function longer(a: Pattern, b: Pattern): Pattern {
  return a.length > b.length ? a : b;
}

function outermost(patterns: Pattern[]): Pattern[] {
  const covers = (other: Pattern, path: Pattern): boolean =>
    other.every((key, i) => i < path.length && (key === path[i] || typeof key === "symbol"));
  return patterns.filter(
    (path, i) => !patterns.some((other, j) => covers(other, path) && (j < i || !equal(other, path))),
  );
}
