import { clone } from "../model/json.js";
import { prune } from "../schema/coerce.js";
import type { Change } from "./changes.js";
import { remove } from "./edit.js";
import { migrate, type Migrated, type Migrator } from "./migrate.js";
import { beforeRollout, type CompiledStep } from "./steps.js";

/**
 * The run from which one stage's object is made. Before the rollout, it leaves out the steps that wait for it. Old
 * values are put back by their paths, which a dropped list item would shift: so such items either stay, or go first.
 */
export function stagedRun(
  whole: Migrated,
  migrator: Migrator,
  isEarly: boolean,
  keeps: (change: Change) => boolean,
): Migrated {
  const isItemDrop = ({ kind, when, ...step }: CompiledStep): boolean =>
    kind === "drop" && when !== undefined && "path" in step && typeof step.path.at(-1) !== "string";
  const dropped = whole.applied.some(isItemDrop)
    ? whole.changes.filter(({ kind, original, path }) => kind === "drop" && original && typeof path.at(-1) === "number")
    : [];
  const due = isEarly && migrator.steps.some(({ isPost }) => isPost) ? beforeRollout(migrator.steps) : migrator.steps;
  if (due === migrator.steps && dropped.length === 0) return whole;
  const keepsItems = dropped.some(keeps);
  const start = clone(whole.stored);
  if (!keepsItems) for (const { path } of dropped) remove(start, path);
  const run = migrate(start, { ...migrator, steps: keepsItems ? due.filter((step) => !isItemDrop(step)) : due });
  if (run.changes.length > 0) prune(run.result, migrator.bridge);
  return { ...run, waiting: migrator.steps.filter((step) => !due.includes(step)) };
}
