import type { Conversion } from "./crd.js";
import { parseObject, stringifyJson } from "./json.js";
import type { Metadata } from "./kube.js";
import { pathTextsOf, type MigrationMode, type MigrationStep } from "./migration.js";
import { isPattern } from "./path.js";
import type { Identity } from "./settings.js";
import { isKept, isRecord } from "./stored-validators.js";

export const RECORD_ANNOTATION = "crdlift.dev/record";
/** On a CRD that is not as shipped: `bridge` or `kept`. */
export const STATE_LABEL = "crdlift.dev/state";

/** A release, and the copy of the CRD that it ships. */
export interface Owner extends Identity {
  /** From the CRD's own version annotation. */
  crdVersion?: string;
  /** The digest of the shipped spec. */
  content: string;
  /** Whether Helm keeps its revisions in Secrets, or in ConfigMaps. Their absence then means that it is gone. */
  helm?: boolean;
  helmConfigMaps?: boolean;
  /** Its operator for the copy before this one may still be running. */
  rollingOut?: boolean;
}

export interface RecordedMigration {
  name: string;
  steps: MigrationStep[];
}

export interface StorageSwitch {
  version: string;
  since: string;
  /** Every object up to this `namespace/name` has been rewritten. */
  rewrittenTo?: string;
}

/** What a CRD had before crdlift pointed it at a webhook that has yet to answer. */
export interface WebhookTrial {
  /** Without its CA bundle. */
  conversion: Conversion;
  served: string[];
}

/** How far a migration's step has come. One that has no status is yet to run. docs/reference/formats.md explains each. */
export type StepStatus = "finished" | "dormant" | "syncing" | "undone" | "unknown";

export interface MigrationProgress {
  steps: Record<string, StepStatus>;
  /** What `post` set out to do once the operator had rolled out, so that `migrate` can finish it. */
  post?: { mode: MigrationMode; versions: string[] };
  /** The keyed lists that a bridge made atomic, whose items have yet to get their field managers back. */
  lists?: string[];
  /** The paths of which objects hold a note that their step has run, to be removed once it has finished. */
  notes?: string[];
  /** The steps' targets that the release before this upgrade had too. */
  shared?: string[];
  /** Once a rollback has ended: the UIDs of the objects that it had to leave as they were, or `*` for too many. */
  unrestored?: string[];
}

/** What crdlift keeps on a CRD. docs/reference/formats.md describes it. */
export interface CrdRecord {
  format: 1;
  owners: Owner[];
  /** The newest release that has written the CRD. A rollback leaves it as it is. */
  source?: Owner;
  /** `final` is as shipped, `kept` has more that is in use, and `bridge` is between two releases. */
  stage: "bridge" | "kept" | "final";
  /** When it became a bridge. */
  since?: string;
  /** The digest of the spec that was wanted, and of the one stored, where the server needed or made it another. */
  spec?: string;
  storedAs?: string;
  /** The merged spec goes without its CEL rules. */
  withoutCel?: boolean;
  /** The shipped keys, to remove those that a later release drops. */
  labels: string[];
  annotations: string[];
  /** Digests by which the same file is known again without parsing it. */
  input?: { source: string; metadata: string };
  migrations: RecordedMigration[];
  /** As it is stored. `progressOf` reads it. */
  progress?: MigrationProgress & { seal?: string; dormant?: string[] };
  /** The content of the older release for which the migrations have been run backwards. */
  reversedFor?: string;
  /** The rules that objects failed before the upgrade, which a bridge may be too loose to show. */
  failing?: string[];
  /** Only while objects may be stored in another version. */
  storage?: StorageSwitch;
  /** Until the webhook that this upgrade has brought answers. */
  trial?: WebhookTrial;
  /** Until a rollback has ended: the recorded steps that the source release lacks run backwards. */
  rollback?: boolean;
  /** What stays although the release drops it, and for which releases or deployers, if not just for objects. */
  kept?: ({ field: string; for: string[] } | { version: string; for: string[] })[];
}

/** Keys that this release doesn't know are kept, so that a rollback loses none. */
export function readRecord({ annotations }: Metadata): CrdRecord | "unreadable" | undefined {
  const text = annotations?.[RECORD_ANNOTATION];
  if (annotations === undefined || text === undefined) return undefined;
  if (!parsed.has(annotations)) parsed.set(annotations, parseRecord(text));
  return parsed.get(annotations);
}
const parsed = new WeakMap<object, CrdRecord | "unreadable">();

/** Where a record has `allSteps`, its `steps` are only some of them. */
type StoredMigration = RecordedMigration & { allSteps?: MigrationStep[] };

function parseRecord(text: string): CrdRecord | "unreadable" {
  const stored: unknown = parseObject(text);
  if (!isRecord(stored)) return "unreadable";
  const record = stored as CrdRecord;
  const migrations = record.migrations.map(({ allSteps, ...migration }: StoredMigration) => ({
    ...migration,
    steps: allSteps ?? migration.steps,
  }));
  const { lists = [], notes = [], shared = [] } = record.progress ?? {};
  const paths = migrations.flatMap(({ steps }) => steps.flatMap(pathTextsOf));
  if (![...paths, ...lists, ...notes, ...shared].every(isPattern)) return "unreadable";
  // `kept` only informs, so an entry of an unknown kind is passed over.
  const kept = record.kept?.filter((item) => isKept(item) && (!("field" in item) || isPattern(item.field)));
  return { ...record, kept, migrations };
}

export function usableRecord(metadata: Metadata): CrdRecord | undefined {
  const record = readRecord(metadata);
  return record === "unreadable" ? undefined : record;
}

export function writeRecord(record: CrdRecord): string {
  return stringifyJson(record);
}
