/* eslint-disable @typescript-eslint/no-explicit-any -- objects have whatever shape a test gives them */
import { COPIED_ANNOTATION } from "../../hooks/src/migration/base.js";
import { reversed } from "../../hooks/src/migration/down.js";
import { stepsOf } from "../../hooks/src/migration/kinds/index.js";
import { migrate, migratorFor } from "../../hooks/src/migration/migrate.js";
import type { Schema } from "../../hooks/src/model/crd.js";
import { withEntries } from "../../hooks/src/model/patch.js";
import { mergeSchemas } from "../../hooks/src/schema/merge.js";
import { loaded } from "./api-changes.js";

/** The passes that an upgrade between two schemas makes over an object, with no cluster. */
export function passesFor(steps: object[], old: Schema, target: Schema) {
  const bridge = mergeSchemas(old, target);
  const migrator = migratorFor(steps.length > 0 ? stepsOf([loaded({ steps })]) : [], { target, bridge });
  const reverse = migratorFor(reversed(migrator.steps, old), { target: old, bridge });
  const bothShapes = { mode: "finishes", keeps: (_: unknown, isMoved: boolean) => isMoved } as const;
  return {
    migrator,
    reverse,
    faults: (object: any) => migrate(object, migrator).faults,
    pre: (object: any): any => migrate(object, migrator, { mode: "adds", keeps: () => true }).object,
    post: (object: any): any => migrate(object, migrator).object,
    bothShapes: (object: any): any => migrate(object, migrator, bothShapes).object,
    back: (object: any): any => migrate(object, reverse, bothShapes).object,
  };
}

/** A `set` notes on the object that it has run, until the upgrade tidies that away. */
export function withoutNotes(object: any): any {
  const annotations = withEntries(object.metadata.annotations, { [COPIED_ANNOTATION]: undefined });
  return { ...object, metadata: { ...object.metadata, annotations } };
}
