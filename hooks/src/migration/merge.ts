import { clone, equal } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { formatPath, lineage, overlaps, valueAt } from "../model/path.js";
import type { Base } from "./base.js";
import { cellAt, sideOf, type Cell, type Earlier } from "./cell.js";
import { contentCopy, placesOf, put, remove } from "./edit.js";
import type { Circumstances, Witness } from "./facts.js";
import type { Stage } from "./slots.js";
import { up, type Fault, type Run } from "./up.js";
import { settle } from "./verdict.js";

export interface Merge {
  input: KubeObject;
  cells: Cell[];
  run: Run;
  faults: Fault[];
}

/** Law 3: settles each target between `up` of the old fields and what the object holds, by what each was at the base. */
export function merge(
  object: KubeObject,
  stage: Stage,
  base: Base,
  facts: Circumstances,
  witness: Witness,
  earlier: Earlier,
): Merge {
  const now = sideOf(object, facts.bridge);
  const cells = stage.slots.flatMap((slot) =>
    placesOf(object, slot.target, facts.target).map((path) => cellAt(now, earlier, slot, path, base, witness)),
  );
  const old = oldShapeOf(object, cells, witness);
  const options = { saved: witness.saved, earlier: stage.earlier, later: stage.later, stored: object };
  const run = up(old, stage.steps, facts, options);
  const given = sideOf(run.object, facts.bridge);
  for (const cell of cells) settle(cell, object, given, facts, witness);

  // Later steps go on from the side that has won.
  const kept = cells.filter(({ verdict, sources, slot }) => verdict === "new" && (sources.length > 0 || slot.isSet));
  if (kept.length > 0 && stage.steps.length > 1) {
    for (const { sources } of kept) for (const { path } of sources) remove(old, path);
    for (const { path, value } of kept) put(old, path, clone(value ?? null));
    const settled = new Set(kept.map(({ path }) => formatPath(path)));
    const second = up(old, stage.steps, facts, { ...options, settled, stored: undefined });
    const again = sideOf(second.object, facts.bridge);
    if (run.faults.length === 0) run.faults.push(...second.faults.filter(({ kind }) => kind === "refused"));
    const slots = [...new Set(kept.map(({ slot }) => slot))];
    for (const cell of cells.filter(({ path }) => valueAt(again.object, path) !== undefined)) {
      const builds = slots.some(
        (slot) => slot !== cell.slot && cell.slot.inputs.some((input) => overlaps(input, slot.target)),
      );
      if (cell.verdict === "new") cell.value = valueAt(again.object, cell.path) ?? cell.value;
      else if (builds) settle(cell, object, again, facts, witness);
    }
  }
  const conflicts = cells
    .filter(({ verdict }) => verdict === "conflict")
    .map(({ path: to, sources, now }): Fault => {
      const { path } = sources.find(({ digest }) => digest) ?? { path: to };
      return { kind: "conflict", path, to, values: [valueAt(path === to ? run.object : object, path), now] };
    });
  let afresh: KubeObject | undefined;
  for (const cell of cells.filter(({ verdict, isCopy, gone }) => verdict !== "fill" && !(isCopy && gone.length === 0)))
    cell.isDerived = () => {
      afresh ??= up(withoutTargets(oldShapeOf(object, cells, witness), cells), stage.steps, facts, options).object;
      return equal(valueAt(afresh, cell.path), valueAt(run.object, cell.path));
    };
  return { input: object, cells, run, faults: [...run.faults, ...conflicts] };
}

/** `up` takes the old shape, so crdlift's own copies come out first. One whose source has gone is all that is left. */
function oldShapeOf(object: KubeObject, cells: Cell[], witness: Witness): KubeObject {
  const old = contentCopy(object);
  const makesParents = ({ slot, sources }: Cell): boolean =>
    (slot.isSet && slot.steps.every(({ kind }) => kind !== "default")) || sources.some(({ base }) => base.paths);
  // A `default` shows that its parent was there, so it comes out last.
  for (const cell of cells.toSorted((a, b) => Number(makesParents(b)) - Number(makesParents(a)))) {
    const { slot, path, sources, isCopy, gone, isWithdrawn } = cell;
    if (isWithdrawn || (isCopy && gone.length === 0))
      remove(old, path, ({ length }) => length > 1 && makesParents(cell));
    for (const source of sources) {
      const recovered =
        gone.includes(source.path) && gone.includes(path) ? witness.recover?.(slot, source.path) : undefined;
      if (isWithdrawn) remove(old, source.path);
      else if (recovered !== undefined) put(old, source.path, recovered);
    }
  }
  return old;
}

function withoutTargets(object: KubeObject, cells: Cell[]): KubeObject {
  for (const { path, sources } of cells) if (sources.length > 0) remove(object, path);
  return object;
}

export function earlierIn(original: KubeObject, merges: readonly Merge[]): Earlier {
  const inPlace = merges.flatMap(({ cells }) => cells).filter(({ sources, now }) => !sources[0] && now !== undefined);
  return { original, restored: restoredBy(merges), reshaped: new Set(inPlace.map(({ path }) => formatPath(path))) };
}

/** The paths that have their value from a backup. */
export function restoredBy(merges: readonly Merge[]): Set<string> {
  return new Set(merges.flatMap(({ run }) => [...run.restored.keys()]));
}

/** Those, and their parents. */
export function restoredIn({ restored }: Run): Set<string> {
  return new Set([...restored.values()].flatMap(lineage));
}
