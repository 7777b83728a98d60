import { schemaOf, type Crd } from "../model/crd.js";
import { InputError } from "../model/input-error.js";
import type { LoadedMigration } from "../model/migration.js";
import { formatPath, startsWith } from "../model/path.js";
import { hasPlace } from "../schema/walk.js";
import { stepsOf } from "./kinds/index.js";
import { destination, isMove } from "./step.js";

/** Throws on a step whose result, after all later steps, has a place in no version of the CRD. */
export function checkFit(migrations: readonly LoadedMigration[], crd: Crd): void {
  const steps = stepsOf(migrations);
  const locations = migrations.flatMap((at) => at.steps.map((_, i) => at.stepLocations[i] ?? at.location));
  for (const [i, { target }] of steps.entries()) {
    const later = steps.slice(i + 1);
    const result = target && destination(target, later);
    if (result === undefined || crd.spec.versions.some((version) => hasPlace(schemaOf(version), result))) continue;
    // A parent that later steps take apart needs no place of its own.
    if (later.some((step) => isMove(step) && startsWith(step.path, result))) continue;
    const reason = `${formatPath(result)} is in no version of ${crd.metadata.name}`;
    throw new InputError(`${reason}: correct the path, or add a later step that moves or drops it`, locations[i]);
  }
}
