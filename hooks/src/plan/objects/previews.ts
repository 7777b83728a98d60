import type { Migrator } from "../../migration/migrate.js";
import { runSteps } from "../../migration/run-steps.js";
import { equal, isObject, type Json } from "../../model/json.js";
import { objectName } from "../../model/kube.js";
import type { Preview, PreviewSink } from "../../model/migration.js";
import { formatPath, valueAt, type Path } from "../../model/path.js";
import type { MigratedObject } from "./migrated-object.js";

/** Gives the sink this object's before and after, for each migration that changes it. */
export function notePreviews(crd: string, object: MigratedObject, migrator: Migrator, sink: PreviewSink): void {
  const { stored, migrated, isBlocked } = object;
  const upTo = (end: number): Json => runSteps(stored, { ...migrator, steps: migrator.steps.slice(0, end) }).result;
  const names = migrator.steps.map(({ migration }) => migration);
  for (const migration of new Set(isBlocked ? [] : migrated.applied.map((step) => step.migration))) {
    if (migration === undefined || !sink.wants(crd, migration)) continue;
    const changes = differences(upTo(names.indexOf(migration)), upTo(names.lastIndexOf(migration) + 1), []);
    if (changes.length > 0) sink.add({ crd, migration, object: objectName(stored), changes });
  }
}

function differences(before: Json | undefined, after: Json | undefined, at: Path): Preview["changes"] {
  if (equal(before, after)) return [];
  const keys = sharedKeys(before, after);
  if (keys === undefined) return [{ path: formatPath(at), before, after }];
  return keys.flatMap((key) => differences(valueAt(before, [key]), valueAt(after, [key]), [...at, key]));
}

function sharedKeys(a: Json | undefined, b: Json | undefined): Path | undefined {
  if (isObject(a) && isObject(b)) return [...new Set([...Object.keys(a), ...Object.keys(b)])];
  return Array.isArray(a) && Array.isArray(b) && a.length === b.length ? [...a.keys()] : undefined;
}
