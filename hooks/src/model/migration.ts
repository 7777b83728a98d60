import type { Location } from "./input-error.js";
import { isObject, type Json, type JsonObject } from "./json.js";

export type OnConflict = "refuse" | "keepNew" | "keepOld";

/** A step as a Migration file has it: one key names its kind. Paths are text that `parsePattern` accepts, and expressions are CEL. */
export type MigrationStep = { when?: string; phase?: "pre" | "post"; [kind: string]: unknown };

export interface Migration {
  name: string;
  crd: string;
  steps: MigrationStep[];
  /** What manifests used to call the kind. Only `convert` acts on it. */
  renamedFrom?: { group?: string; kind?: string };
}

export interface LoadedMigration extends Migration {
  location: Location;
  /** One for each step. */
  stepLocations: Location[];
}

/** `copy` changes nothing that the old operator reads. `bothShapes` is `finish`, but the source of a move stays. */
export const MIGRATION_MODES = ["copy", "bothShapes", "finish"] as const;
export type MigrationMode = (typeof MIGRATION_MODES)[number];

export function actionOf({ when, phase, ...action }: MigrationStep): [kind: string, body: JsonObject] {
  return Object.entries(action).find(([, body]) => isObject(body)) as [string, JsonObject];
}

/** The path that a step reads, and then any other that it writes. */
export function pathTextsOf(step: MigrationStep): string[] {
  const { path, from, to } = actionOf(step)[1];
  return [path, from, to].filter((text) => typeof text === "string");
}

/** One object before and after one migration: the values that differ. */
export interface Preview {
  crd: string;
  migration: string;
  object: string;
  changes: { path: string; before?: Json; after?: Json }[];
}

/** Takes what `plan` shows of each migration. */
export interface PreviewSink {
  wants(crd: string, migration: string): boolean;
  add(preview: Preview): void;
}
