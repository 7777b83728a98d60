import { stepsOf } from "../migration/kinds/index.js";
import { originsOf, type Step } from "../migration/step.js";
import type { Location } from "../model/input-error.js";
import type { LoadedMigration } from "../model/migration.js";
import { formatPath, type Path, type Pattern } from "../model/path.js";

export type LocatedStep = Step & { location: Location };

/** The steps of one CRD, each with its file and line. */
export function locatedSteps(migrations: readonly LoadedMigration[], crd: string): LocatedStep[] {
  return migrations
    .filter((migration) => migration.crd === crd)
    .flatMap((migration) =>
      stepsOf([migration]).map((step, i) => ({ ...step, location: migration.stepLocations[i] ?? migration.location })),
    );
}

export function withSteps(migration: LoadedMigration, keeps: (step: Step) => boolean): LoadedMigration {
  const kept = stepsOf([migration]).map(keeps);
  const { steps, stepLocations } = migration;
  return {
    ...migration,
    steps: steps.filter((_, i) => kept[i]),
    stepLocations: stepLocations.filter((_, i) => kept[i]),
  };
}

/** The paths that a step's `when` and `value` read, those through `self` too. */
export function pathsRead({ path, when, value }: Step): Pattern[] {
  const starts = { self: path, parent: path.slice(0, -1), object: [] };
  return [when, value].flatMap((expression) =>
    (expression?.reads ?? []).map(({ variable, fields }) => [...starts[variable], ...fields]),
  );
}

/** A path, and wherever its value may have been before these steps. */
export function withOrigins(path: Pattern, steps: readonly Step[]): Pattern[] {
  return [path, ...originsOf(path as Path, steps)];
}

export function describeStep({ kind, path, target }: Step): string {
  return `${kind} ${formatPath(path)}${kind === "move" && target ? ` to ${formatPath(target)}` : ""}`;
}
