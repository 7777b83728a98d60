import { emptiesFieldOf, progressOf, trackedSteps } from "../../migration/progress.js";
import type { CompiledStep } from "../../migration/steps.js";
import { schemaOf, specWriters, storageVersion, type CrdSpec } from "../../model/crd.js";
import { withEntries } from "../../model/patch.js";
import { formatPath } from "../../model/path.js";
import type { CrdRecord, MigrationProgress, Owner, RecordedMigration } from "../../model/record.js";
import type { StepStatus, StorageSwitch, WebhookTrial } from "../../model/record.js";
import type { ShippedCrd } from "../../model/release.js";
import { sameRelease } from "../../model/settings.js";
import { specDigest } from "../../schema/normalise.js";
import { isAsRecorded, metadataDigest } from "../../schema/recorded.js";
import { hasTried, type PlanContext } from "../context.js";
import { isWrittenForRelease, sourceFor } from "../assess/crd-state.js";
import { needsRewrite, nextStorage, notAmong, type CrdUpgrade, type NewCrd } from "../assess/crd-upgrade.js";
import { needlessDrops } from "../rules/migration-doubts.js";
import type { ScannedCrd } from "../objects/scan.js";

/** A record that lacks the digests of the spec, which only the exact write knows. */
export interface DraftRecord {
  record: CrdRecord;
  progress: MigrationProgress;
  vouches: boolean;
}

/** How far a write takes an upgrade. */
export interface Advance {
  stage: CrdRecord["stage"];
  statuses?: Record<string, StepStatus | undefined>;
  post?: MigrationProgress["post"];
  kept?: CrdRecord["kept"];
  /** The one that begins; null where one ends. */
  trial?: WebhookTrial | null;
  /** Whether the old operator's certificate needs no more trust. */
  dropsOldCa?: boolean;
}

/** Rule 11: a first install finishes every migration. */
export function firstRecord({ shipped, wanted, me, migrations, due }: NewCrd): DraftRecord {
  const { metadata, spec } = shipped.crd;
  const record: CrdRecord = {
    format: 1,
    owners: withOwner([], me),
    source: me,
    stage: wanted === spec ? "final" : "kept",
    labels: keysOf(metadata.labels),
    annotations: keysOf(metadata.annotations),
    input: wanted === spec ? inputOf(shipped) : undefined,
    migrations,
  };
  const steps = due.map(({ key, spansVersions }): [string, StepStatus] => [
    key,
    spansVersions ? "syncing" : "finished",
  ]);
  return { record, progress: { steps: Object.fromEntries(steps) }, vouches: true };
}

export function advancedRecord(crd: ScannedCrd, spec: CrdSpec, to: Advance, context: PlanContext): DraftRecord {
  const { upgrade, scan } = crd;
  const { record, shipped, me, others, migrations, state } = upgrade;
  const { labels, annotations } = shipped.crd.metadata;
  const { stage } = to;
  const isResumed = isWrittenForRelease(state);
  const lingering = (kind: "labels" | "annotations"): string[] => (stage === "bridge" ? (record?.[kind] ?? []) : []);
  const finishedSwitch = isResumed && !needsRewrite(upgrade) ? record?.storage : undefined;
  const failing = isResumed ? record?.failing : scan?.failing.toSorted();
  const source = record?.source;
  const isShared = source?.content === me.content && others.some((other) => sameRelease(other, source));
  const rollingOut = (isRollingOut(upgrade) && !hasTried(context.history, "wait-rollout")) || undefined;
  const advanced: CrdRecord = {
    ...record,
    format: 1,
    owners: withOwner(others, { ...me, rollingOut }),
    source: isShared ? source : me,
    stage,
    since: stage === "bridge" ? bridgedSince(record, context.observed.now) : undefined,
    labels: keysOf(labels, lingering("labels")),
    annotations: keysOf(annotations, lingering("annotations")),
    input: stage === "final" ? inputOf(shipped) : undefined,
    migrations: others.length > 0 ? withMigrations(record, migrations) : migrations,
    reversedFor: undefined,
    failing: stage !== "final" && failing?.length ? failing : undefined,
    // A finished rewrite leaves the record with the final CRD, and needs no write of its own.
    storage:
      stage === "bridge"
        ? (storageSwitch(upgrade, storageVersion(spec).name, context.observed.now) ?? finishedSwitch)
        : undefined,
    kept: to.kept,
    trial: stage === "bridge" && to.trial !== null ? (to.trial ?? upgrade.trial) : undefined,
    rollback: (stage === "bridge" && upgrade.isRollback) || undefined,
  };
  return { record: advanced, progress: advancedProgress(crd, to, context), vouches: true };
}

/** An upgrade that is tried again, or follows one that never finished, doesn't start the clock again. */
function bridgedSince(record: CrdRecord | undefined, now: number): string | undefined {
  return record?.stage === "bridge" ? record.since : new Date(now).toISOString().replace(/\.\d+/, "");
}

/** Whether this release shares the CRD, and has a new copy whose operator has not been seen to roll out. */
export function isRollingOut({ record, me, others }: CrdUpgrade): boolean {
  const before = record?.owners.find((owner) => sameRelease(owner, me));
  return others.length > 0 && before !== undefined && (before.content !== me.content || before.rollingOut === true);
}

function advancedProgress(crd: ScannedCrd, to: Advance, { history }: PlanContext): MigrationProgress {
  const { name, record, state, view, migrations, due } = crd.upgrade;
  const before = progressOf(record);
  const isDue = (key: string): boolean => due.some((step) => step.key === key);
  const done = [...needlessDrops(crd), ...trackedSteps(migrations).flatMap(({ key }) => (isDue(key) ? [] : [key]))];
  const changes = { ...Object.fromEntries(done.map((key) => [key, "finished"])), ...to.statuses };
  const rekeyed = crd.scan?.total === 0 ? [] : (view?.rekeyedLists ?? []).map(formatPath);
  const earlier = hasTried(history, "restore-owners", name) ? [] : (before.lists ?? []);
  return {
    steps: (withEntries(before.steps, changes) ?? {}) as MigrationProgress["steps"],
    post: to.post ?? (to.stage === "bridge" && isWrittenForRelease(state) ? before.post : undefined),
    lists: [...new Set([...earlier, ...rekeyed])],
  };
}

/** What the record says of the newer release stays. A rollback undoes the steps that the older one doesn't know. */
export function widenedRecord(upgrade: CrdUpgrade, spec: CrdSpec, isReversed: boolean): DraftRecord {
  const { live, record, me, others, state, view, migrations } = upgrade;
  const isRollback = state.kind === "rolled-back";
  // Objects that have gone back to one release, and then to another, must go back to the first again.
  const isElsewhere = isRollback && record?.reversedFor !== me.content;
  const isUntouched = specDigest(spec) === specDigest(live.spec) && view?.migrator === undefined;
  const progress = progressOf(record);
  // An older owner that gets an old path back will write to it, so that move has to run again.
  const isBack = (step: CompiledStep): boolean =>
    step.kind === "move" &&
    !emptiesFieldOf(step, schemaOf(storageVersion(live.spec))) &&
    emptiesFieldOf(step, schemaOf(storageVersion(spec)));
  const unknown = trackedSteps(notAmong(record?.migrations ?? [], migrations), progress);
  const undone = unknown.filter(
    ({ step, status }) => (status === "finished" || status === "syncing") && (isRollback || isBack(step)),
  );
  const steps = { ...progress.steps, ...Object.fromEntries(undone.map(({ key }) => [key, "undone" as const])) };
  const widened: CrdRecord = {
    labels: [],
    annotations: [],
    ...record,
    format: 1,
    owners: withOwner(others, me),
    source: isRollback ? sourceFor(me, record) : record?.source,
    stage: record && (isUntouched || record.stage === "bridge") ? record.stage : "kept",
    migrations: withMigrations(record, state.kind === "contested" ? migrations : []),
    reversedFor: isReversed ? me.content : isElsewhere ? undefined : record?.reversedFor,
  };
  return {
    record: widened,
    progress: { ...progress, steps, post: isRollback ? undefined : progress.post },
    vouches: isAsRecorded(live, record),
  };
}

/** When storage last switched, as late as it may have been, and how far objects have been rewritten since. */
export function storageSwitch(upgrade: CrdUpgrade, version: string, now: number): StorageSwitch | undefined {
  const { live, record } = upgrade;
  if (!needsRewrite(upgrade) || version !== nextStorage(upgrade)) return undefined;
  const at = (time: number): StorageSwitch => ({ version, since: new Date(time).toISOString() });
  if (version !== storageVersion(live.spec).name) return at(now);
  const recorded = record?.storage?.version === version ? record.storage : undefined;
  // managedFields count in whole seconds.
  const written = Date.parse(specWriters(live)[0]?.time ?? "") + 1_000;
  if (written > (Date.parse(recorded?.since ?? "") || 0)) return at(written);
  return recorded ?? at(now);
}

function withOwner(others: Owner[], me: Owner): Owner[] {
  const name = ({ namespace, release }: Owner): string => `${namespace}/${release}`;
  return me.release === undefined ? others : [...others, me].sort((a, b) => (name(a) < name(b) ? -1 : 1));
}

function withMigrations(record: CrdRecord | undefined, shipped: RecordedMigration[]): RecordedMigration[] {
  const recorded = record?.migrations ?? [];
  const current = recorded.map((migration) => shipped.find(({ name }) => name === migration.name) ?? migration);
  return [...current, ...notAmong(shipped, recorded)];
}

function inputOf({ crd, sourceDigest }: ShippedCrd): CrdRecord["input"] {
  return sourceDigest === undefined ? undefined : { source: sourceDigest, metadata: metadataDigest(crd.metadata) };
}

function keysOf(map: Record<string, string> | undefined, more: string[] = []): string[] {
  return [...new Set([...Object.keys(map ?? {}), ...more])].sort();
}
