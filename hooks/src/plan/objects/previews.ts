import { COPIED_ANNOTATION } from "../../migration/base.js";
import type { Migrator } from "../../migration/migrate.js";
import { up } from "../../migration/up.js";
import { equal, isObject, type Json } from "../../model/json.js";
import { objectName } from "../../model/kube.js";
import type { Preview, PreviewSink } from "../../model/migration.js";
import { withEntries } from "../../model/patch.js";
import { formatPath, valueAt, type Path } from "../../model/path.js";
import type { MigratedObject } from "./migrated-object.js";

/** Gives the sink this object's before and after, for each migration that changes it. */
export function notePreviews(crd: string, object: MigratedObject, migrator: Migrator, sink: PreviewSink): void {
  const { content: stored, migrated, isBlocked } = object;
  const names = migrator.steps.map(({ migration }) => migration);
  const upTo = (end: number): Json => {
    const steps = migrator.steps.slice(0, end);
    const result =
      end === 0 ? stored : end < names.length ? up(stored, steps, migrator, object.witness).object : migrated.object;
    return {
      ...result,
      metadata: {
        ...result.metadata,
        annotations: withEntries(result.metadata.annotations, { [COPIED_ANNOTATION]: undefined }),
      },
    };
  };
  const applied = migrated.merges.flatMap(({ run }) => [...run.applied]);
  for (const migration of new Set(isBlocked ? [] : applied.map((step) => step.migration))) {
    if (!sink.wants(crd, migration)) continue;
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
