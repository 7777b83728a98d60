import { contentCopy, remove } from "../../migration/edit.js";
import { savedAt, type Saved } from "../../migration/items.js";
import { stepsOf } from "../../migration/kinds/index.js";
import { isOurUpdate } from "../../migration/managed-fields.js";
import { ownersOf, type FieldClaim } from "../../migration/ownership.js";
import { progressOf } from "../../migration/progress.js";
import { up, type Taken } from "../../migration/up.js";
import type { Crd } from "../../model/crd.js";
import { equal, own, type Json } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import { anyIndex, formatPath, overlaps, valueAt, type Path } from "../../model/path.js";
import { usableRecord } from "../../model/record.js";
import type { CrdUpgrade } from "../assess/types.js";
import type { MigratedObject } from "./migrated-object.js";

/** What a backup has of an object that is neither deleted nor converted. docs/reference/formats.md describes it. */
export interface Undo {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; uid?: string };
  /** For `restore`: what each path held, if anything, and whose that was. */
  changes: (Saved & { value?: Json })[];
  owners?: FieldClaim[];
  /** For a rollback: the same for each step, in the shape that it saw. `asIn` is a change that has its `before`. */
  taken?: (Taken & { asIn?: number })[];
}

export function undoOf(object: MigratedObject): Undo {
  const { content, migrated, view } = object;
  const cells = migrated.merges.flatMap((merge) => merge.cells);
  const copies = cells.filter(({ isCopy, gone }) => isCopy && gone.length === 0);
  const before = contentCopy(content);
  for (const { path } of copies) remove(before, path, ({ length }) => length > 1);
  const paths = [...migrated.taken, ...migrated.written, ...copies.map(({ path }) => path), ...object.pruned()];
  const steps = view.migrator?.steps.filter(({ isReverse }) => !isReverse) ?? [];
  const logOf = (from: KubeObject): Taken[] =>
    view.migrator && steps.length > 0 ? up(from, steps, view.migrator, { logs: true }).taken : [];
  // Where an edit to the target has won, the later steps have worked on that, and not on the source.
  const beaten = cells.flatMap(({ verdict, sources }) => (verdict === "new" ? sources : []));
  const edited = beaten.length > 0 ? contentCopy(before) : undefined;
  if (edited) for (const { path } of beaten) remove(edited, path);
  const taken = [...logOf(before), ...(edited ? logOf(edited) : [])];
  const undo = undoAt(before, paths, view);
  const indexes = new Map(undo.changes.map(({ path }, i) => [formatPath(path), i]));
  const once = taken.map((entry) => {
    const asIn = indexes.get(formatPath(entry.path)) ?? -1;
    return asIn >= 0 && equal(undo.changes[asIn]?.value, entry.before) ? { ...entry, before: undefined, asIn } : entry;
  });
  return { ...undo, taken: once.length > 0 ? once : undefined };
}

export function takenIn({ changes, taken = [] }: Undo): Taken[] {
  return taken.map(({ asIn, ...entry }) => (asIn === undefined ? entry : { ...entry, before: changes[asIn]?.value }));
}

export function undoAt(object: KubeObject, all: Path[], { old }: Pick<MigratedObject["view"], "old">): Undo {
  const { apiVersion, kind, metadata } = object;
  const paths = [...new Map(all.map((path) => [formatPath(path), path])).values()];
  const ends = [...new Map(paths.map(anyIndex).map((end) => [formatPath(end), end])).values()];
  const changes = paths.map((path) => ({ ...savedAt(object, path, ends, {}), value: valueAt(object, path) }));
  const owners = ownersOf(
    object,
    paths,
    old,
    (metadata.managedFields ?? []).filter((entry) => !isOurUpdate(entry)),
  );
  const { name, namespace, uid } = metadata;
  return { apiVersion, kind, metadata: { name, namespace, uid }, changes, owners };
}

/** Whether one of these paths has a value that the object will have nowhere afterwards. A plain move loses none. */
export function losesValue({ view: { migrator } }: MigratedObject, paths: readonly Path[]): boolean {
  const lossy = (migrator?.steps ?? []).filter(({ kind, value }) => kind !== "move" || value);
  const slots = (migrator?.stages ?? [])
    .flatMap((stage) => stage.slots)
    .filter(({ steps }) => steps.some((step) => lossy.includes(step)));
  const ends = [...lossy.map(({ path }) => path), ...slots.flatMap(({ target, sources }) => [target, ...sources])];
  const plain = (migrator?.stages ?? [])
    .flatMap((stage) => stage.slots)
    .flatMap(({ target, sources }) => [target, ...sources]);
  return paths.some((path) => ends.some((end) => overlaps(end, path)) || !plain.some((end) => overlaps(end, path)));
}

/** For a backup's whole objects: what the steps that were due when its CRD was saved took from each. */
export function takenFrom({ record, view }: CrdUpgrade, saved: Crd): (object: KubeObject) => Taken[] {
  const { steps: statuses } = progressOf(usableRecord(saved.metadata));
  const steps = stepsOf(record?.migrations ?? []).filter(
    ({ id, kind }) => kind !== "refuse" && own(statuses, id) !== "finished",
  );
  const shapes = view?.undone?.migrator ?? view?.migrator;
  return (object) => (shapes ? up(object, steps, shapes, { logs: true }).taken : []);
}

/** The ids of the steps that a saved CRD knew. What an earlier backup has of any other is from an upgrade since rolled back. */
export function stepsKnownTo(saved: Crd): string[] {
  return stepsOf(usableRecord(saved.metadata)?.migrations ?? []).map(({ id }) => id);
}
