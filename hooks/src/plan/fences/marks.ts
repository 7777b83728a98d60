import { contentCopy, put } from "../../migration/edit.js";
import type { Cell } from "../../migration/cell.js";
import type { Migrated, Migrator } from "../../migration/migrate.js";
import type { Schema } from "../../model/crd.js";
import { equal, isObject, type JsonObject } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import { expand, valueAt, type Path } from "../../model/path.js";
import { coerce } from "../../schema/coerce.js";
import { declares } from "../../schema/walk.js";
import { endsOf, halfOf, MARKER, SPARE } from "./ends.js";

/** Whether no typed update has been made, to the half of the object that has this path, since crdlift's last write. */
export function isMarked(object: KubeObject, path: Path): boolean {
  return valueAt(object, [...halfOf(path), MARKER]) !== undefined;
}

export function withoutMarks(object: KubeObject): KubeObject {
  if (![[], ["status"]].some((half) => [MARKER, SPARE].some((key) => valueAt(object, [...half, key]) !== undefined)))
    return object;
  const bare = ({ [MARKER]: _marker, [SPARE]: _spare, ...rest }: JsonObject): JsonObject => rest;
  return bare(isObject(object.status) ? { ...object, status: bare(object.status) } : object) as KubeObject;
}

/** What a pass has made of an object, with the marks that get it past the fences in `schema`, and that they read later. */
export function withMarks(
  stored: KubeObject,
  pass: Migrated,
  migrator: Migrator,
  schema: Schema,
  { hasSpares, hasNewerOwner }: { hasSpares: boolean; hasNewerOwner: boolean },
): KubeObject {
  const { object: made, merges, merged, agreed } = pass;
  const ends = endsOf(migrator).filter(({ path }) => expand(made, path).length > 0);
  const hasSource = ends.some(({ isSource }) => isSource);
  const changes = !equal(made, withoutMarks(stored));
  // The spare copies of an upgrade would get a write past the fences of its rollback.
  const hasOthersSpares =
    migrator.steps[0]?.isReverse && [stored, stored.status].some((half) => valueAt(half, [SPARE]));
  if (!changes && !hasSource && !hasOthersSpares) return stored;
  const object = contentCopy(made);
  const changesStatus = !equal(made.status, withoutMarks(stored).status);
  for (const half of [[], ["status"]]) {
    const isNeeded =
      half.length === 0 || changesStatus || isMarked(stored, half) || ends.some(({ path }) => path[0] === "status");
    if (isNeeded && declares(schema, [...half, MARKER]) && isObject(valueAt(object, half)))
      put(object, [...half, MARKER], true);
  }
  const spares = ends.filter(
    ({ path, key }) => hasSource && hasSpares && declares(schema, [...halfOf(path), SPARE, key]),
  );
  const shown = spares.length > 0 ? coerce(made, migrator.bridge).object : made;
  const isAtSource = (cell: Cell): boolean => cell.value === undefined || cell.isDerived();
  // A value that can't be computed back has no other end, and the newer operator still reads it.
  const isLastCopy = hasNewerOwner && merges.some(({ run }) => run.lacking.length > 0);
  for (const { path, holder, key, slots, others, isSource } of spares) {
    const cells = merges.flatMap((merge) => merge.cells).filter(({ slot }) => slots.includes(slot));
    if (!cells.every((cell) => (isSource ? merged.has(cell) : agreed.has(cell) && isAtSource(cell)))) continue;
    const spare = [...halfOf(path), SPARE];
    put(object, [...spare, key], valueAt(shown, holder as Path) ?? null);
    if (
      others.every((other) => expand(made, other).length === 0) &&
      (isSource ? !isLastCopy : cells.some(({ verdict, isCopy }) => verdict === "fill" || isCopy))
    )
      put(object, [...spare, `${key}Alone`], true);
  }
  return equal(object, stored) ? stored : object;
}
