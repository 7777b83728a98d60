import type { CelRule, Crd, Schema } from "../../model/crd.js";
import type { Pattern } from "../../model/path.js";

/**
 * `breaking`: an object or a client that worked before may not work after.
 * `migrated`: it would be breaking, and a migration covers it.
 * `refused`: a `refuse` step stops each object that it would break, with advice.
 */
export type Impact = "safe" | "migrated" | "refused" | "breaking";

export interface Change {
  /** Stable, and explained in docs/authors/diff.md. */
  code: string;
  impact: Impact;
  message: string;
  remedy?: string;
  /** In a rule's result, from the node that it was given. Later, from the root of the object. */
  path?: Pattern;
  /** Of a new CEL rule, with the one that it replaces. */
  rules?: { before?: CelRule; after: CelRule };
  /** Of a removed field: where it seems to have gone, or the `type` of the union that it is taken to leave with. */
  likelyTarget?: Pattern;
  goesWith?: Pattern;
}

export interface CrdChange extends Change {
  crd: string;
  /** Of a schema change: `v1`, or `v1beta1 → v1` where one version succeeds another. */
  versions: string[];
}

export interface Pair<T> {
  before: T;
  after: T;
}

/** Judges one node of a schema, without its children. A keyword that no rule claims is reported as unknown. */
export interface SchemaRule {
  keywords: readonly (keyof Schema)[];
  compare(nodes: Pair<Schema>): Change[];
}

/** Judges what lies outside the schemas. `fields` are those of `spec`, and of a version, that it claims. */
export interface CrdRule {
  fields: readonly string[];
  compare(crds: Pair<Crd>): Change[];
}

export function safe(code: string, message: string, more: Partial<Change> = {}): Change {
  return { code, impact: "safe", message, ...more };
}

export function breaking(code: string, message: string, more: Partial<Change> = {}): Change {
  return { code, impact: "breaking", message, ...more };
}
