import type { Migrator } from "../../migration/migrate.js";
import type { Step } from "../../migration/step.js";
import type { Taken } from "../../migration/up.js";
import type { Crd, CrdSpec, Schema } from "../../model/crd.js";
import type { Self } from "../../model/deployer.js";
import type { KubeObject } from "../../model/kube.js";
import type { PreviewSink } from "../../model/migration.js";
import type { Pattern } from "../../model/path.js";
import type { Reading } from "../../model/reading.js";
import type { CrdRecord, Owner, RecordedMigration, WebhookTrial } from "../../model/record.js";
import type { ShippedCrd } from "../../model/release.js";
import type { RunHistory } from "../../model/run-history.js";
import type { Settings } from "../../model/settings.js";
import type { ChangedDefault } from "../../schema/changed-defaults.js";
import type { ConversionState } from "./conversion-state.js";
import type { CrdState, LiveCrdState } from "./crd-state.js";
import type { DueStep } from "./due-steps.js";

/** What a release wants of a CRD. Specs are normalised. */
interface Wanted {
  name: string;
  self: Self;
  shipped: ShippedCrd;
  /** The shipped spec; or, where its versions would prune each other's fields, that with room for them. */
  wanted: CrdSpec;
  me: Owner;
  migrations: RecordedMigration[];
  /** In the order that they run. For an older release, the steps that it lacks come first, reversed. */
  due: DueStep[];
}

export interface NewCrd extends Wanted {
  state: Exclude<CrdState, LiveCrdState>;
}

/** What can be told about upgrading one CRD before any of its objects is read. */
export interface CrdUpgrade extends Wanted {
  state: LiveCrdState;
  /** The cluster's CRD without its fences, and with them. */
  live: Crd;
  fenced: Crd;
  record?: CrdRecord;
  /** The other owners that still exist. */
  others: Owner[];
  /** Whether the release is an earlier revision than the one that the cluster had. */
  isRollback: boolean;
  /** The recorded steps that the release lacks. */
  unknown: Step[];
  /** crdlift has written this CRD, and something has since removed its record. */
  hasLostRecord?: boolean;
  conversion: ConversionState;
  trial?: WebhookTrial;
  readings: Reading[];
  /** Accepts and keeps what either side does, with the live storage version and conversion. */
  bridge: CrdSpec;
  /** What another writer's copy took from under this upgrade, and the bridge brings back. */
  earlier?: CrdSpec;
  /** Absent when no version is served. */
  view?: ObjectView;
}

/** How a CRD's objects are read, and what they are held against. */
export interface ObjectView {
  version: string;
  /** That version's schema in the cluster, and the one, fences included, that this run writes objects under. */
  old: Schema;
  fenced: Schema;
  /** The shipped schema that they must fit. Absent where only a conversion webhook can tell. */
  target?: Schema;
  /** Whether the shipped storage schema can reject, lose or change anything that is stored. */
  narrows: boolean;
  migrator?: Migrator;
  /** In a rollback: the steps that are being undone, as they ran. */
  undone?: { migrator: Migrator; hasRun: (step: Step) => boolean };
  /** The sources that objects keep for good. */
  keptSources: Pattern[];
  /** The lists and maps that are atomic in the bridge, and whose parts have owners of their own in the shipped schema. */
  rekeyedLists: Pattern[];
  /** The defaults that the bridge changes, and those that the final CRD does. */
  defaults: { early: ChangedDefault[]; late: ChangedDefault[] };
  /** What the backups have of an object, by its UID. */
  saved?: (uid: string) => Taken[];
  /** The manifest that this release's Helm has sent for an object, where that can be read. */
  manifestOf?: (object: KubeObject) => KubeObject | undefined;
  /** Whether this release's deployer has run. */
  isDeployed?: boolean;
  finished?: ReadonlySet<number>;
  previews?: PreviewSink;
  kubernetes?: number;
  needs: "nothing" | "metadata" | "bodies";
}

export interface Assessment {
  missing: NewCrd[];
  present: CrdUpgrade[];
}

export interface Circumstances {
  self: Self;
  settings: Settings;
  history: RunHistory;
}
