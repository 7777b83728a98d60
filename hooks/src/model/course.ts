import type { Migrator } from "../migration/migrate.js";
import type { Crd, CrdSpec, Schema } from "./crd.js";
import type { Self } from "./deployer.js";
import type { CrdRecord, RecordedMigration, Shipper } from "./record.js";
import type { ShippedCrd } from "./release.js";

/** Where the shipped copy of a CRD stands against the one in the cluster. Only `ahead` may take anything away. */
export type Standing =
  | { kind: "ahead" }
  /** An earlier copy from the release that wrote the live one. */
  | { kind: "rollback"; newer: string }
  /** Somebody else has installed a newer one. */
  | { kind: "behind"; newer: string }
  /** Another living owner ships a different one, and nothing says which is newer. */
  | { kind: "peer"; other: string };

/** How a CRD's objects are read, and what they are held against. */
export interface View {
  version: string;
  /** That version's schema in the cluster. */
  old: Schema;
  /** The shipped schema that they must fit. Absent where only a conversion webhook can tell. */
  target?: Schema;
  migrator?: Migrator;
  needs: "nothing" | "metadata" | "bodies";
}

/** What can be told about upgrading one CRD before any of its objects is read. Specs are normalised. */
export interface Course {
  name: string;
  self: Self;
  shipped: ShippedCrd;
  shipper: Shipper;
  migrations: RecordedMigration[];
  live: Crd;
  record?: CrdRecord;
  /** The other owners that still exist. */
  others: Shipper[];
  standing: Standing;
  /** Whether the live spec is the one that crdlift last wrote. */
  intact: boolean;
  /** Whether the live spec was written for this very copy, with these migrations. */
  resumed: boolean;
  /** Whether the bridge brings back what another writer took from under this upgrade. */
  rescues: boolean;
  /** Accepts and keeps what either side does, with the live storage version and conversion. */
  bridge: CrdSpec;
  /** Whether the shipped storage schema can reject, lose or change anything that is stored. */
  tightens: boolean;
  /** Absent when no version is served. */
  view?: View;
}
