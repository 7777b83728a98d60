import { isComputed, pathTextsOf, type MigrationStep } from "./migration.js";
import { overlaps, parsePattern, type Pattern } from "./path.js";

export interface RecordedMigration {
  name: string;
  steps: MigrationStep[];
}

/**
 * Commit a5ccc3e takes each of `steps` for a bare step, and a rollback runs that code. So `steps` holds only what it can
 * undo correctly, and `allSteps`, which it ignores, holds the migration.
 */
export interface StoredMigration extends RecordedMigration {
  allSteps?: MigrationStep[];
}

export function toStored(migrations: readonly RecordedMigration[]): StoredMigration[] {
  const hidden = new Set<MigrationStep>();
  const rewritten: Pattern[] = [];
  for (const step of migrations.flatMap(({ steps }) => steps).reverse()) {
    const paths = pathTextsOf(step).map(parsePattern);
    const written = paths.at(-1) ?? [];
    // Copied back as it is, a value that a later step has computed would be a wrong one.
    if (!isComputed(step) && !rewritten.some((path) => overlaps(path, written))) continue;
    hidden.add(step);
    if ("set" in step || ("move" in step && isComputed(step))) rewritten.push(written);
    else if ("move" in step || "map" in step) rewritten.push(...paths);
  }
  return migrations.map((migration) => {
    const steps = migration.steps.filter((step) => !hidden.has(step));
    return steps.length === migration.steps.length ? migration : { ...migration, steps, allSteps: migration.steps };
  });
}

export function fromStored(migrations: readonly StoredMigration[]): RecordedMigration[] {
  return migrations.map(({ allSteps, ...migration }) => ({ ...migration, steps: allSteps ?? migration.steps }));
}
