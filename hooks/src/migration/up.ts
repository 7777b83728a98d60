import type { Schema } from "../model/crd.js";
import { quoteValue } from "../model/hidden.js";
import { clone, equal, isObject, quote, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { EACH, formatPath, lineage, overlaps, startsWith, valueAt, type Path } from "../model/path.js";
import { fillDefaults } from "../schema/coerce.js";
import { budgetLeft, resetBudget } from "../schema/validate/cel/budget.js";
import { toCel } from "../schema/validate/cel/documents.js";
import { hasPlace, nodeAt } from "../schema/walk.js";
import { canPut, comparePaths, contentCopy, indexesOf, isEmpty, placesOf, put, remove, withIndexes } from "./edit.js";
import { readsOf, uses, type Expression } from "./expression.js";
import { savedAt, savedFinder, type Saved } from "./items.js";
import { destination, inputsOf, isMove, lastReader } from "./step.js";
import type { Draft, Recalled, Shapes, Step } from "./step.js";

/** A `refuse` step's advice, an expression with no usable result, or two values for one path. */
export type Fault = { path: Path; step?: Step } & (
  | { kind: "refused" | "failed"; message: string }
  | { kind: "conflict"; to: Path; values: [Json | undefined, Json | undefined] }
);

/** What one step changed at one path, for a rollback. */
export type Taken = Saved & { step: string; before?: Json; after?: Json };

const LABEL_VALUE = /^([A-Za-z\d]([-\w.]{0,61}[A-Za-z\d])?)?$/;

/**
 * Law 1: the object in the shape that the steps lead to. It is `down` for reversed steps, which take what they can't
 * compute from `saved`. With `logs`, it notes what a later `down` will need.
 */
export function up(object: KubeObject, steps: readonly Step[], shapes: Shapes, options: Options = {}): Run {
  const run = new Run(object, steps, shapes, options);
  // Later steps would work on what one has failed to make.
  for (const step of steps) if (!run.faults.some(({ kind }) => kind === "failed")) run.perform(step);
  return run;
}

interface Options {
  saved?: readonly Taken[];
  logs?: boolean;
  /** The steps of the other stages. The later ones may have been here already. */
  earlier?: readonly Step[];
  later?: readonly Step[];
  /** The object before crdlift's own copies were taken out of it. */
  stored?: KubeObject;
  /** Paths that hold a value which a `set` is not to replace. */
  settled?: ReadonlySet<string>;
}

export class Run implements Draft {
  step!: Step;
  readonly object: KubeObject;
  readonly faults: Fault[] = [];
  readonly taken: Taken[] = [];
  readonly moves: { from: Path; to: Path }[] = [];
  /** The steps that changed something. */
  readonly applied = new Set<Step>();
  /** In a rollback: the paths that could not be given their old value, and those that have it. */
  readonly lacking: Path[] = [];
  readonly restored = new Map<string, Path>();
  private leaving: { path: Path; after: Step }[] = [];
  private readonly filledBy = new Map<string, Step>();
  private readonly converted = new Map<Json, unknown>();
  private finder?: (path: Path) => Taken | undefined;
  /** All the expressions that run on one object share one budget. */
  private budget?: number;

  constructor(
    readonly input: KubeObject,
    readonly steps: readonly Step[],
    readonly shapes: Shapes,
    private readonly options: Options,
  ) {
    this.object = contentCopy(input);
  }

  perform(step: Step): void {
    [this.step, this.finder] = [step, undefined];
    this.converted.clear();
    for (const path of placesOf(this.object, step.path, this.shapes.target)) {
      if (step.kind === "set" && this.isSettled(path)) continue;
      if ((valueAt(this.object, path) !== undefined || (step.creates && !this.hasMovedOn(path))) && this.holds(path))
        step.apply(this, path);
    }
    const going = this.leaving.flatMap(({ path, after }) => (after === step ? [path] : [])).sort(comparePaths);
    this.leaving = this.leaving.filter(({ after }) => after !== step);
    const lists = step.vacates && step.path.at(-1) === EACH ? placesOf(this.object, step.path.slice(0, -1)) : [];
    const before = this.options.logs && !step.target ? lists.map((list) => clone(valueAt(this.object, list))) : [];
    // An emptied parent goes too if the new schema has no place for it. Where it has, `{}` may mean something.
    const isOld = (parent: Path): boolean => !hasPlace(this.shapes.target, parent);
    for (const [i, path] of [...going.entries()].reverse())
      if (!equal(path, going[i + 1])) remove(this.object, path, isOld);
    for (const list of lists) if (isEmpty(valueAt(this.object, list)) && isOld(list)) remove(this.object, list, isOld);
    for (const [i, list] of lists.slice(0, before.length).entries())
      this.log(list, before[i], valueAt(this.object, list));
  }

  evaluate(expression: Expression, path: Path, self: Json | undefined): ReturnType<Expression["run"]> {
    resetBudget(this.budget);
    const { value, error } = expression.run({
      self: toCel(self, this.converted),
      parent: uses(expression, "parent") ? toCel(valueAt(this.object, path.slice(0, -1)) ?? {}, this.converted) : null,
      object: uses(expression, "object") ? toCel(this.object, this.converted) : null,
    });
    this.budget = budgetLeft();
    return { value, error: error && `${quote(expression.text.trim(), 100)} fails: ${error}` };
  }

  compute(expression: Expression, path: Path): Json | undefined {
    const self = valueAt(this.object, path);
    if (self === undefined && uses(expression, "self") && !expression.mentionsNull) return undefined;
    const { value, error } = this.evaluate(expression, path, self);
    const lacks = (read: Path): boolean =>
      read.some((key, i) => error?.endsWith(`No such key: ${key}`) && [read.slice(0, i + 1), read].some(this.isGone));
    // A move with no result would take its source away, and leave nothing.
    const { step } = this;
    const to = isMove(step) && expression === step.value && withIndexes(step.target, indexesOf(step.path, path));
    const isSafe = !to || (!overlaps(path, to) && valueAt(this.object, to) !== undefined);
    if (error !== undefined && !(isSafe && (readsOf(expression, path) as Path[]).some(lacks))) this.fail(path, error);
    return value;
  }

  lacksInputs(path: Path): boolean {
    const old = (inputsOf(this.step, path) as Path[]).filter((input) => this.isOfOldShape(input));
    return old.length > 0 && old.every((input) => this.isGone(input));
  }

  nodeAfter(path: Path, wrapper?: "in place"): Schema | undefined {
    const later = this.later().filter(({ vacates }) => vacates || !wrapper);
    const homeAt = (end: number): Path => (destination(path, later.slice(0, end)) ?? path) as Path;
    // Once a value has been computed again, the last type says nothing of this one.
    const isComputedAgain = later.some((step, i) => isMove(step) && step.value && overlaps(step.path, homeAt(i)));
    return nodeAt(this.shapes.target, isComputedAgain ? path : homeAt(later.length));
  }

  set(path: Path, value: Json | undefined): void {
    const before = valueAt(this.object, path);
    if (equal(before, value)) return;
    if (value !== undefined || typeof path.at(-1) === "string") this.log(path, before, value);
    if (value === undefined) this.leaving.push({ path, after: this.step });
    else this.write(path, value);
    this.applied.add(this.step);
  }

  move(from: Path, to: Path, value: Json | undefined): void {
    const { object, step } = this;
    const [before, present] = [valueAt(object, from), valueAt(object, to)];
    if (equal(from, to) && equal(before, value)) return;
    const rival = present === undefined || !step.vacates || equal(present, value) ? undefined : this.fillerOf(to);
    const winner =
      rival && !inputsOf(step, from).some((read) => startsWith(read, to)) ? this.winnerOver(rival) : "keepOld";
    if (value !== undefined && step.vacates && (!canPut(object, to) || winner === "refuse"))
      return void this.faults.push({ kind: "conflict", path: from, to, values: [before, present] });
    this.log(from, before, value);
    if (!step.vacates && to.length > from.length) put(object, from, typeof to[from.length] === "number" ? [] : {});
    if (value !== undefined && winner === "keepOld") this.write(to, value);
    // Taking one item from a longer list would shift the next into its place, to be moved by the next run.
    const list = typeof step.path.at(-1) === "number" ? valueAt(object, from.slice(0, -1)) : undefined;
    if (step.vacates ? !(Array.isArray(list) && list.length > 1) : value === undefined)
      this.leaving.push({ path: from, after: lastReader(step, this.steps) });
    if (value !== undefined) this.moves.push({ from, to });
    if (this.restored.size > 0 && this.restored.has(formatPath(from))) this.restored.set(formatPath(to), to);
    if (isObject(before) && !step.value)
      for (const field of [...this.restored.values()].filter((path) => startsWith(path, from)))
        this.restored.set(formatPath([...to, ...field.slice(from.length)]), [...to, ...field.slice(from.length)]);
    this.applied.add(step);
  }

  fail(path: Path, message: string, kind: "refused" | "failed" = "failed"): void {
    this.faults.push({ kind, path, step: this.step, message });
  }

  recall(path: Path): Recalled | undefined {
    const { object, step, shapes } = this;
    const saved = (this.options.saved ?? []).filter((entry) => entry.step === step.id);
    const entry = (this.finder ??= savedFinder(saved, object, [step.path, step.target ?? []], shapes.bridge))(path);
    if (entry === undefined) return undefined;
    const result = withIndexes(step.path, indexesOf(step.target ?? [], path));
    const [now, after] = clone([valueAt(object, result), entry.after]);
    for (const value of [now, after]) fillDefaults(value, nodeAt(shapes.bridge, result) ?? {});
    if (equal(now, after) || equal(now, entry.before)) this.restored.set(formatPath(path), path);
    const isMovedBack = !equal(valueAt(this.input, result), valueAt(object, result));
    return { before: entry.before, isUnedited: equal(now, after), isMovedBack };
  }

  lack(path: Path): void {
    this.lacking.push(path);
  }

  earlier(): Step[] {
    return [...(this.options.earlier ?? []), ...this.steps.slice(0, this.steps.indexOf(this.step))];
  }

  private isSettled(path: Path): boolean {
    const { settled } = this.options;
    return !!settled && lineage(path).some((at) => settled.has(at)) && valueAt(this.object, path) !== undefined;
  }

  private later(): Step[] {
    return [...this.steps.slice(this.steps.indexOf(this.step) + 1), ...(this.options.later ?? [])];
  }

  /** Whether a later step has already taken this path, or a parent of it, to its new place. */
  private hasMovedOn(path: Path): boolean {
    const later = this.later();
    const root = path.slice(
      0,
      later.findLast((step) => isMove(step) && step.vacates && startsWith(path, step.path))?.path.length ?? 0,
    );
    const home = withIndexes(
      destination(root, later) ?? [],
      path.filter((_, i) => this.step.path[i] === EACH),
    );
    return (
      root.length > 0 &&
      home.length > 0 &&
      [this.object, this.options.stored].every((object) => valueAt(object, root) === undefined) &&
      (inputsOf(this.step, path) as Path[]).every((input) => !this.isOfOldShape(input) || this.isGone(input)) &&
      valueAt(this.input, home) !== undefined
    );
  }

  private holds(path: Path): boolean {
    const value = this.step.when ? this.compute(this.step.when, path) : true;
    if (value !== undefined && typeof value !== "boolean")
      this.fail(path, `\`when\` is ${quoteValue(value)}, not a boolean`);
    return value === true;
  }

  private write(path: Path, value: Json): void {
    if (!canPut(this.object, path)) return this.fail(path, "can't be set: a parent is of another type");
    // No schema describes labels and annotations, so nothing else would find a bad one before the write.
    if (path[0] === "metadata" && (typeof value !== "string" || (path[1] === "labels" && !LABEL_VALUE.test(value)))) {
      const hint = typeof value === "object" ? "; use toJson()" : typeof value === "string" ? "" : "; use string()";
      return this.fail(path, `${quoteValue(value)} is no value for ${formatPath(path)}${hint}`);
    }
    put(this.object, path, clone(value));
    this.filledBy.set(formatPath(path), this.step);
    if (!isMove(this.step)) return;
    for (const depth of path.keys()) this.filledBy.set(`${formatPath(path.slice(0, depth))} part`, this.step);
  }

  /** The earlier move whose value a write here would overwrite. */
  private fillerOf(path: Path): Step | undefined {
    const keys = [`${formatPath(path)} part`, ...lineage(path).reverse()];
    const filler = keys.map((key) => this.filledBy.get(key)).find(Boolean);
    return filler?.kind === "move" ? filler : undefined;
  }

  /** Backwards, the moves that shared a source each bring it back, and the first has had the latest value. */
  private winnerOver(rival: Step): Step["onConflict"] {
    return this.step.isReverse && equal(rival.target, this.step.target)
      ? "keepNew"
      : (this.step.onConflict ?? "refuse");
  }

  private log(path: Path, before: Json | undefined, after: Json | undefined): void {
    const { object, step, shapes, options } = this;
    if (!options.logs || (!isMove(step) && equal(before, after))) return;
    const at = savedAt(object, path, [step.path, step.target ?? []], shapes.bridge);
    this.taken.push({
      ...at,
      step: step.id,
      before: clone(before),
      after: isMove(step) && !step.value ? undefined : clone(after),
    });
  }

  /** Whether a step takes a path away, or only the old schema has it. */
  private isOfOldShape(path: Path): boolean {
    const isTaken = this.steps.some((step) => step.vacates && startsWith(path, step.path));
    return isTaken || (hasPlace(this.shapes.bridge, path) && !hasPlace(this.shapes.target, path));
  }

  /** An object in the new shape lacks the old fields, and that is no error. */
  private readonly isGone = (path: Path): boolean => {
    const isAbsent = [this.input, this.object].every((object) => valueAt(object, path) === undefined);
    const isEmptied = !hasPlace(this.shapes.target, path) && this.steps.some((step) => startsWith(step.path, path));
    return isAbsent && (this.isOfOldShape(path) || isEmptied);
  };
}
