import type { Crd } from "./crd.js";
import type { Finding } from "./finding.js";
import type { Location } from "./input-error.js";
import type { KubeObject } from "./kube.js";
import type { LoadedMigration } from "./migration.js";

export interface ShippedCrd {
  /** Only `apiVersion`, `kind`, `spec`, and the name, labels and annotations. */
  crd: Crd;
  location: Location;
  /** Of the document's text and the patches. Absent when the document holds more than this CRD. */
  sourceDigest?: string;
}

export interface CarriedResource {
  object: KubeObject;
  location: Location;
}

/** What a release ships. */
export interface Release {
  crds: ShippedCrd[];
  /** In the order that they run. */
  migrations: LoadedMigration[];
  /** Absent when none were given, which is not the same as an empty list: that deletes those carried before. */
  resources?: CarriedResource[];
  /** Known when the CRDs came from a chart. */
  chart?: { name: string; appVersion?: string };
  /** What was skipped while loading. */
  findings: Finding[];
}
