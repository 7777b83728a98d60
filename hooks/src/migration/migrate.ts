import { equal, type Json } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { overlaps, startsWith, valueAt, type Path } from "../model/path.js";
import { Base } from "./base.js";
import { contentCopy, remove } from "./edit.js";
import type { Circumstances, Witness } from "./facts.js";
import { earlierIn, merge, type Merge } from "./merge.js";
import { nextBase } from "./next-base.js";
import { onlyAdds } from "./parts.js";
import { written, type Limits, type Migrated, type Migrator } from "./pass.js";
import { dropsItems, stagesOf } from "./slots.js";
import { inputsOf, type Step } from "./step.js";
import { up } from "./up.js";

export type { Limits, Migrated, Migrator } from "./pass.js";

export const FINISH: Limits = { mode: "finishes", keeps: () => false };
const NO_WITNESS: Witness = { isSent: () => false, isWithdrawn: () => false };

export function migratorFor(steps: readonly Step[], facts: Circumstances): Migrator {
  const ends = steps.flatMap(({ path, target, kind }) => (kind === "refuse" ? [] : [path, target ?? path]));
  return { ...facts, steps, stages: stagesOf(steps, facts), ends };
}

/** One pass over one object. The merges are always those of a pass that finishes, `like`. The limits say what of them is written. */
export function migrate(
  stored: KubeObject,
  migrator: Migrator | undefined,
  limits = FINISH,
  witness = NO_WITNESS,
  like: Migrated | undefined = limits === FINISH ? undefined : migrate(stored, migrator, FINISH, witness),
): Migrated {
  const pass: Migrated = {
    object: stored,
    faults: [],
    merges: [],
    taken: [],
    written: [],
    merged: new Set(),
    agreed: new Set(),
  };
  if (migrator === undefined) return pass;
  const base = new Base(stored, migrator.ends, migrator.bridge);
  const objects: KubeObject[] = [];
  let staying = new Map<Path, Json | undefined>();
  for (const [i, stage] of migrator.stages.entries()) {
    // Once an item may have been dropped, an index means another item to each pass.
    if (stage.steps.some(dropsItems)) [like, staying] = [undefined, new Map<Path, Json>()];
    const result =
      like?.merges[i] ?? merge(pass.object, stage, base, migrator, witness, earlierIn(stored, pass.merges));
    pass.merges.push(result);
    pass.faults.push(...result.faults);
    if (pass.faults.some(({ kind }) => kind === "failed")) break;
    objects.push((pass.object = written(pass, stage, result, migrator, limits, staying, like?.merges.slice(i + 1))));
  }
  if (pass.faults.length > 0) return { ...pass, object: stored };
  // Another owner's steps may need the digests of a path that this pass has not settled.
  const settled = [...new Set([...pass.agreed].map(({ slot }) => slot))].flatMap((slot) => [
    slot.target,
    ...slot.sources,
  ]);
  const entries = nextBase(pass, objects, migrator, limits, witness);
  const object = base.write(pass.object, entries, limits.mode === "finishes" ? migrator.ends : settled);
  // What one stage writes, the next may take away again.
  const taken = pass.taken.filter((path) => valueAt(stored, path) !== undefined);
  return { ...pass, object, taken, written: pass.written.filter((path) => valueAt(object, path) !== undefined) };
}

/** Whether a second `up` would leave the object as the first did. Only a step that feeds itself or an earlier one can spoil that. */
export function isRepeatable([first, ...later]: Merge[], { steps, ...shapes }: Migrator): boolean {
  const feedsBack = steps.some(({ target, kind }, i) =>
    steps
      .slice(0, kind === "map" || kind === "default" ? i : i + 1)
      .some((step) =>
        [step.path, ...inputsOf(step)].some((read) => target && overlaps(read, target) && !step.isReverse),
      ),
  );
  // A `default` would fill the path again that a later step has emptied, and a condition may let only that value through.
  const refills = steps.some(
    ({ kind, path }, i) =>
      kind === "default" && steps.slice(i).some((step) => step.vacates && startsWith(path, step.path)),
  );
  if (!first || !(feedsBack || refills)) return true;
  // `up` takes the old shape, and the first merge has taken out only its own copies.
  const old = contentCopy(first.run.input);
  for (const { path, base, sources } of later.flatMap(({ cells }) => cells))
    if (base.paths && sources.some(({ digest }) => digest)) remove(old, path);
  const once = up(old, steps, shapes);
  if (once.faults.length > 0 || once.applied.size === 0) return true;
  const twice = up(once.object, steps, shapes);
  if (!feedsBack) return equal(twice.object, once.object) || !onlyAdds(once.object, twice.object);
  return twice.faults.length === 0 && equal(twice.object, once.object);
}
