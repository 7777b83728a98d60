import { equal, type Json } from "../model/json.js";
import { isComputed, type Migration, type MigrationStep, type OnConflict } from "../model/migration.js";
import { overlaps, parsePattern, type Pattern } from "../model/path.js";
import { compileExpression, type Expression } from "./expression.js";

interface Qualifiers {
  /** The name of its migration. */
  migration?: string;
  when?: Expression;
  /** It waits for the old operator to go. */
  isPost?: boolean;
}

export interface Move extends Qualifiers {
  kind: "move";
  from: Pattern;
  to: Pattern;
  value?: Expression;
  back?: Expression;
  onConflict?: OnConflict;
  /** A later move has the same source, which stays until then. */
  feedsMore?: boolean;
  /** Of a move that runs backwards: the condition that the value it restores had to meet. */
  cameWhen?: Expression;
}

export interface Assignment extends Qualifiers {
  kind: "set";
  path: Pattern;
  value: Expression;
  onConflict?: OnConflict;
}

/** A migration's step with its paths parsed and its expressions compiled. */
export type CompiledStep =
  | Move
  | Assignment
  | (Qualifiers & { kind: "map"; path: Pattern; pairs: [from: Json, to: Json][] })
  | (Qualifiers & { kind: "default"; path: Pattern; value: Json })
  | (Qualifiers & { kind: "drop"; path: Pattern })
  | (Qualifiers & { kind: "refuse"; path: Pattern; message: string });

type Steps = Pick<Migration, "steps"> & { name?: string };

export function stepsOf(migrations: readonly Steps[]): CompiledStep[] {
  return migrations.flatMap(compileMigration);
}

function compileMigration({ name, steps }: Steps): CompiledStep[] {
  const compiled = steps.map((step) => ({ ...compileStep(step), migration: name }));
  return compiled.map((step, i) => {
    if (step.kind !== "move") return step;
    const later = compiled.slice(i + 1);
    const next = later.findIndex((other) => other.kind === "move" && equal(other.from, step.from));
    const isRefilled = movesIn([step, ...later.slice(0, next)]).some(({ to }) => overlaps(to, step.from));
    // Of two plain moves from one path, the second has always found it empty.
    const isShared = next >= 0 && [steps[i], steps[i + 1 + next]].some((one) => one && isComputed(one));
    return isShared && !isRefilled ? { ...step, feedsMore: true } : step;
  });
}

export function compileStep(step: MigrationStep): CompiledStep {
  const optional = (text?: string): Expression | undefined => (text === undefined ? text : compileExpression(text));
  const common = { when: optional(step.when), isPost: step.phase === "post" };
  if ("move" in step) {
    const { from, to, value, back, onConflict } = step.move;
    const ends = { from: parsePattern(from), to: parsePattern(to) };
    return { ...common, ...ends, kind: "move", value: optional(value), back: optional(back), onConflict };
  }
  const at = ({ path }: { path: string }): Qualifiers & { path: Pattern } => ({ ...common, path: parsePattern(path) });
  if ("map" in step) return { ...at(step.map), kind: "map", pairs: Object.entries(step.map.values) };
  if ("drop" in step) return { ...at(step.drop), kind: "drop" };
  if ("default" in step) return { ...at(step.default), kind: "default", value: step.default.value };
  if ("refuse" in step) return { ...at(step.refuse), kind: "refuse", message: step.refuse.message };
  return { ...at(step.set), kind: "set", value: compileExpression(step.set.value), onConflict: step.set.onConflict };
}

export function movesIn(steps: readonly CompiledStep[]): Move[] {
  return steps.filter((step) => step.kind === "move");
}

/** The path that a step reads, and then any other that it writes. */
export function pathsOf(step: CompiledStep): [Pattern, ...Pattern[]] {
  return step.kind === "move" ? [step.from, step.to] : [step.path];
}

/** The path that a step writes. */
export function targetOf(step: CompiledStep): Pattern {
  return step.kind === "move" ? step.to : step.path;
}

/** What a step's expressions read through `parent` and `object`. With `at`, in that one list item. */
export function inputsOf(step: CompiledStep, at: Pattern = pathsOf(step)[0]): Pattern[] {
  const value = step.kind === "move" || step.kind === "set" ? step.value : undefined;
  return [step.when, value].flatMap((expression) => (expression ? readsOf(expression, at) : []));
}

export function readsOf({ reads }: Expression, at: Pattern): Pattern[] {
  return reads.flatMap(({ variable, fields }) =>
    variable === "self" ? [] : [[...(variable === "parent" ? at.slice(0, -1) : []), ...fields]],
  );
}

/** Whether a step takes its value away from the path that it reads. */
export function vacates(step: CompiledStep): boolean {
  return step.kind === "drop" || (step.kind === "move" && !overlaps(step.from, step.to));
}

/** The steps that may run while the old operator does: not those marked `post`, nor those that build on one. */
export function beforeRollout(steps: readonly CompiledStep[]): CompiledStep[] {
  const waiting: CompiledStep[] = [];
  const buildsOn = (step: CompiledStep, other: CompiledStep): boolean =>
    [...pathsOf(step), ...inputsOf(step)].some((path) => overlaps(path, targetOf(other))) ||
    overlaps(targetOf(step), pathsOf(other)[0]);
  const early = steps.filter((step) => {
    const waits = step.isPost || waiting.some((other) => buildsOn(step, other));
    if (waits && step.kind !== "refuse") waiting.push(step);
    return !waits;
  });
  const stranded = movesIn(early).find((move) => isStranded(move, steps.slice(steps.indexOf(move) + 1), waiting));
  return stranded ? beforeRollout(steps.map((step) => (step === stranded ? { ...step, isPost: true } : step))) : early;
}

/** Whether a move leaves a value, for a waiting step, at a path on its way out. The bridge would prune it there. */
function isStranded(move: Move, later: readonly CompiledStep[], waiting: readonly CompiledStep[]): boolean {
  // A copy that is pruned whole is simply made again.
  const isInTarget = (path: Pattern): boolean =>
    vacates(move) ? path.length > move.to.length && overlaps(path, move.to) : overlaps(path, move.to);
  const isLeaving = (path: Pattern): boolean => later.some((step) => vacates(step) && overlaps(pathsOf(step)[0], path));
  return later
    .filter((step) => waiting.includes(step))
    .flatMap((step) => [pathsOf(step)[0], ...inputsOf(step)])
    .some((path) => isInTarget(path) && isLeaving(path));
}

/** The computed moves whose source nothing brings back. */
export function oneWayMoves(steps: readonly CompiledStep[]): Move[] {
  const moves = movesIn(steps);
  const siblings = ({ from, migration }: Move): Move[] =>
    moves.filter((other) => other.migration === migration && equal(other.from, from));
  return moves.filter(
    (move) => siblings(move)[0] === move && siblings(move).every(({ value, back }) => value && !back),
  );
}

/** Where a value at `path` ends up after these steps; undefined if one drops it. */
export function destination(path: Pattern, steps: readonly CompiledStep[]): Pattern | undefined {
  let at = path;
  for (const step of steps) {
    if (step.kind === "drop" && !step.when && covers(step.path, at)) return undefined;
    if (step.kind !== "move" || !covers(step.from, at)) continue;
    at = step.value ? step.to : [...step.to, ...at.slice(step.from.length)];
  }
  return at;
}

function covers(prefix: Pattern, path: Pattern): boolean {
  const fits = (segment: Pattern[number], i: number): boolean => segment === path[i] || typeof segment === "symbol";
  return prefix.length <= path.length && prefix.every(fits);
}
