import type { Schema } from "../model/crd.js";
import { equal, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { actionOf, type MigrationStep, type OnConflict } from "../model/migration.js";
import { overlaps, startsWith, type Path, type Pattern } from "../model/path.js";
import { indexesOf, withIndexes } from "./edit.js";
import { readsOf, type Expression } from "./expression.js";

/** A migration's step, with its paths parsed and its expressions compiled. */
export interface Step extends Qualifiers, Action {}

export interface Qualifiers {
  /** Law 8: of its migration's name, its kind and its paths. */
  id: string;
  /** What a record stores its status under: a digest of its content, which an edit to it changes. */
  key: string;
  migration: string;
  kind: string;
  written: MigrationStep;
  when?: Expression;
  isPost?: boolean;
  /** Whether it undoes the step that has its id. */
  isReverse?: boolean;
}

/** What a file in kinds/ makes of a step's body. */
export interface Action {
  path: Pattern;
  /** Where it writes, and whether it takes the value at `path` away. */
  target?: Pattern;
  vacates?: boolean;
  /** Whether it also runs where `path` has no value. */
  creates?: boolean;
  /** Whether only the backup can say what it gives. */
  isBlind?: boolean;
  value?: Expression;
  onConflict?: OnConflict;
  apply(draft: Draft, path: Path): void;
  reverse(older: OlderRelease): Action | undefined;
}

export interface OlderRelease {
  /** Its schema for what a step reads or writes at this path. */
  nodeAt(path: Pattern): Schema | undefined;
  hasPlace(path: Pattern): boolean;
  /** Whether the step got past `pre`. */
  hasRun: boolean;
}

/** The object that a step is at work on. */
export interface Draft {
  step: Step;
  steps: readonly Step[];
  object: KubeObject;
  shapes: Shapes;
  earlier(): Step[];
  /** Undefined where the expression gives nothing, fails, or reads an old field that this object no longer has. */
  compute(expression: Expression, path: Path): Json | undefined;
  evaluate(expression: Expression, path: Path, self: Json | undefined): { value?: Json; error?: string };
  /** Whether the step reads fields of the old shape, and the object has none of them. */
  lacksInputs(path: Path): boolean;
  /** What the new schema says of a value once the later steps have moved it, or of the field that it is wrapped in. */
  nodeAfter(path: Path, wrapper?: "in place"): Schema | undefined;
  /** Changes the value at a path. With none, it goes once the step has ended. */
  set(path: Path, value: Json | undefined): void;
  move(from: Path, to: Path, value: Json | undefined): void;
  fail(path: Path, message: string, kind?: "refused"): void;
  /** In a rollback: what the step changed here, by the backup. */
  recall(path: Path): Recalled | undefined;
  lack(path: Path): void;
}

export interface Recalled {
  before?: Json;
  /** Whether the object still has what the step left. */
  isUnedited: boolean;
  /** Whether a later step, reversed, has just brought that here. */
  isMovedBack: boolean;
}

export interface Shapes {
  /** The schema that the steps lead to, and the one that objects are written under meanwhile. */
  target: Schema;
  bridge: Schema;
  /** With no cluster, the bridge is only the target again. */
  isOffline?: boolean;
}

export function isMove(step: Step): step is Step & { target: Pattern } {
  return step.kind === "move" && step.target !== undefined;
}

/** Whether only a backup can undo what a step computes. */
export function isOneWay({ value, written }: Step): boolean {
  return !!value && !actionOf(written)[1].back;
}

/** What a step's expressions read through `parent` and `object`. With `at`, in that one list item. */
export function inputsOf({ when, value, path }: Step, at: Pattern = path): Pattern[] {
  return [when, value].flatMap((expression) => (expression ? readsOf(expression, at) : []));
}

/** Where a value at `path` ends up after these steps; undefined if one drops it. */
export function destination(path: Pattern, steps: readonly Step[]): Pattern | undefined {
  let at = path;
  for (const step of steps.filter((other) => other.vacates || isMove(other))) {
    if (!step.path.every((key, i) => key === at[i] || (typeof key === "symbol" && i < at.length))) continue;
    if (step.target) at = step.value ? step.target : [...step.target, ...at.slice(step.path.length)];
    else if (!step.when) return undefined;
  }
  return at;
}

/** Where a value at `path` may have been before these steps. */
export function originsOf(path: Path, steps: readonly Step[]): Path[] {
  const origins = [path];
  for (const { path: from, target, value } of steps.filter(isMove).reverse()) {
    for (const at of origins.filter((other) => overlaps(other, target))) {
      const source = withIndexes(from, indexesOf(target, at));
      origins.push(value ? source : [...source, ...at.slice(target.length)]);
    }
  }
  return origins.slice(1);
}

/** The last of the moves that share a step's source, which stays until then. */
export function lastReader(step: Step, steps: readonly Step[]): Step {
  const later = steps.slice(steps.indexOf(step) + 1);
  const next = later.find(({ path, target }) => equal(path, step.path) || (target && overlaps(target, step.path)));
  const shares = next && [step, next].every((one) => isMove(one) && one.vacates && startsWith(one.path, step.path));
  return shares && next.migration === step.migration ? lastReader(next, steps) : step;
}
