import { oneWayMoves, type Move } from "../../migration/steps.js";
import type { Finding } from "../../model/finding.js";
import { formatPath } from "../../model/path.js";
import { hasPlace } from "../../schema/walk.js";
import type { ScannedCrd } from "../objects/scan.js";

/** A computed move with no `back` can't be run backwards. It is a warning once an object has a value to lose. */
export function migrationsIrreversible({ upgrade: { name, view }, scan }: ScannedCrd): Finding[] {
  if (view?.migrator === undefined) return [];
  return oneWayMoves(view.migrator.steps)
    .filter(({ from }) => hasPlace(view.old, from))
    .map((move) => irreversible(name, move, scan?.moved.has(formatPath(move.from)) ? "warning" : "info"));
}

export function irreversible(crd: string, { from, migration }: Move, severity: Finding["severity"]): Finding {
  return {
    code: "migration-irreversible",
    severity,
    crd,
    path: formatPath(from),
    message: `the migration ${migration} has no \`back\` for it, so a rollback leaves the old value in the backup only`,
    remedy: "Add `back` to the move or, after a rollback, run `crdlift restore`.",
  };
}
