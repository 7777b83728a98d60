import { isMove, isOneWay, type Step } from "../../migration/step.js";
import type { Finding } from "../../model/finding.js";
import { equal } from "../../model/json.js";
import { objectName } from "../../model/kube.js";
import { formatPath, valueAt } from "../../model/path.js";
import { hasPlace } from "../../schema/walk.js";
import type { MigratedObject } from "../objects/migrated-object.js";
import type { ScannedCrd } from "../objects/types.js";

/** The computed moves whose source only the backup can bring back. */
export function oneWayMoves(steps: readonly Step[]): Step[] {
  const moves = steps.filter((step) => isMove(step) && !step.isReverse);
  const siblings = ({ path, migration }: Step): Step[] =>
    moves.filter((other) => other.migration === migration && equal(other.path, path));
  return moves.filter((move) => siblings(move)[0] === move && siblings(move).every(isOneWay));
}

/** It is a warning once an object has a value that such a move computes. */
export function migrationsIrreversible({ upgrade: { name, view }, scan }: ScannedCrd): Finding[] {
  return oneWayMoves(view?.migrator?.steps ?? [])
    .filter(({ path }) => view && hasPlace(view.old, path))
    .map((move) => irreversible(name, move, scan?.applied.has(move.id) ? "warning" : "info"));
}

export function irreversible(crd: string, { path, migration }: Step, severity: Finding["severity"]): Finding {
  const message = `the migration ${migration} has no \`back\` for it, so a rollback takes the old value from the backup, which has none for a later edit`;
  return {
    code: "migration-irreversible",
    severity,
    crd,
    path: formatPath(path),
    message,
    remedy: "Add `back` to the move.",
  };
}

/** In a rollback: what an object still lacks. */
export function valuesLacking({ stored, migrated, view }: MigratedObject): Finding[] {
  const isMissing = (path: Parameters<typeof valueAt>[1]): boolean =>
    valueAt(migrated.object, path) === undefined || equal(valueAt(migrated.object, path), valueAt(stored, path));
  const paths = migrated.merges
    .flatMap(({ run }) => run.lacking)
    .filter((path) => view.target && hasPlace(view.target, path) && isMissing(path));
  return [...new Set(paths.map(formatPath))].map((path) => ({
    code: "migration-irreversible",
    severity: "warning",
    object: objectName(stored),
    path,
    message: "can't be given its old value: the object has been edited or created since the backup",
    remedy:
      "Set it by hand, if the older operator needs it. `crdlift restore` puts back what the backup has, over such edits.",
  }));
}
