import { Ajv } from "ajv";
import schema from "../../../schemas/migration.schema.json" with { type: "json" };
import type { Migration, MigrationStep } from "../model/migration.js";

// The bundler compiles this file's validator ahead of time.

interface MigrationFile {
  metadata: { name: string };
  spec: { crd: string; steps?: MigrationStep[]; renamedFrom?: Migration["renamedFrom"] };
}

const options = { allErrors: true, verbose: true, strict: false, validateSchema: false };

export const ajv = new Ajv({ ...options, code: { source: true, esm: true } });
export const validateMigration = ajv.compile<MigrationFile>({ ...schema, $id: "validateMigration" });
