import { stepsOf } from "../../migration/kinds/index.js";
import { progressOf } from "../../migration/progress.js";
import type { Step } from "../../migration/step.js";
import { schemaOf, specWriters, storageVersion, type CrdSpec } from "../../model/crd.js";
import { withEntries } from "../../model/patch.js";
import { formatPath, type Pattern } from "../../model/path.js";
import type { CrdRecord, MigrationProgress, Owner, RecordedMigration } from "../../model/record.js";
import type { StepStatus, StorageSwitch, WebhookTrial } from "../../model/record.js";
import type { ShippedCrd } from "../../model/release.js";
import { sameRelease } from "../../model/settings.js";
import { specDigest } from "../../schema/normalise.js";
import { isAsRecorded, metadataDigest } from "../../schema/recorded.js";
import { type PlanContext } from "../context.js";
import { hasTried } from "../../model/run-history.js";
import { isWrittenForRelease, sourceFor } from "../assess/crd-state.js";
import { needsRewrite, nextStorage } from "../assess/crd-upgrade.js";
import { mayUseOldShape } from "../assess/older-owners.js";
import type { CrdUpgrade, NewCrd } from "../assess/types.js";
import { hasRunBy, restingStatus, takesDeclared } from "../assess/due-steps.js";
import { MARKER } from "../fences/ends.js";
import type { Fencing } from "../fences/spec.js";
import { comesWith, declares, hasPlace } from "../../schema/walk.js";
import { needlessSteps } from "../rules/migration-doubts.js";
import { stillUnrestored } from "../objects/recalls.js";
import type { ScannedCrd } from "../objects/types.js";

/** A record that lacks the digests of the spec, which only the exact write knows. */
export interface DraftRecord {
  record: CrdRecord;
  progress: MigrationProgress;
  vouches: boolean;
}

/** How far a write takes an upgrade. */
export interface Advance {
  stage: CrdRecord["stage"];
  statuses?: Map<Step, StepStatus>;
  /** What it puts on the spec; a bridge's fences, if not given. */
  fence?: Fencing | "as-it-is" | "none";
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
    stage: due.some(({ spansVersions }) => spansVersions) ? "kept" : "final",
    labels: keysOf(metadata.labels),
    annotations: keysOf(metadata.annotations),
    input: wanted === spec ? inputOf(shipped) : undefined,
    migrations,
  };
  const steps = due.map((tracked): [string, StepStatus] => [tracked.step.id, restingStatus(tracked)]);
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
  const isUndoing = to.statuses
    ? [...to.statuses].some(([step, status]) => step.isReverse && status === "syncing")
    : true;
  const goesBack =
    upgrade.isRollback && (stage === "bridge" || !!scan?.blocked.length || (isUndoing && upgrade.unknown.length > 0));
  const advanced: CrdRecord = {
    ...record,
    format: 1,
    owners: withOwner(others, { ...me, rollingOut }),
    source: isShared ? source : me,
    stage,
    since: stage === "bridge" ? bridgedSince(record, context.observed.now) : undefined,
    labels: keysOf(labels, lingering("labels")),
    annotations: keysOf(annotations, lingering("annotations")),
    input: stage === "final" && spec === shipped.crd.spec ? inputOf(shipped) : undefined,
    migrations: (upgrade.isRollback ? goesBack : others.length > 0) ? withMigrations(record, migrations) : migrations,
    reversedFor: undefined,
    failing: stage !== "final" && failing?.length ? failing : undefined,
    // A finished rewrite leaves the record with the final CRD, and needs no write of its own.
    storage:
      stage === "bridge"
        ? (storageSwitch(upgrade, storageVersion(spec).name, context.observed.now) ?? finishedSwitch)
        : undefined,
    kept: to.kept,
    trial: stage === "bridge" && to.trial !== null ? (to.trial ?? upgrade.trial) : undefined,
    rollback: goesBack || undefined,
  };
  return { record: advanced, progress: advancedProgress(crd, to, goesBack, context), vouches: true };
}

/** An upgrade that is tried again, or follows one that never finished, doesn't start the clock again. */
function bridgedSince(record: CrdRecord | undefined, now: number): string | undefined {
  return record?.stage === "bridge" ? record.since : new Date(now).toISOString().replace(/\.\d+/, "");
}

/** Whether this release shares the CRD, and has a new copy whose operator has not been seen to roll out. */
export function isRollingOut({ record, me, others, due }: CrdUpgrade): boolean {
  const before = record?.owners.find((owner) => sameRelease(owner, me));
  return (
    others.length > 0 &&
    before !== undefined &&
    (mayUseOldShape(before, { me, due }) || mayUseOldShape(me, { me: before, due }))
  );
}

function advancedProgress(
  crd: ScannedCrd,
  to: Advance,
  goesBack: boolean,
  { history }: PlanContext,
): MigrationProgress {
  const { name, record, state, view, migrations, due, unknown, isRollback, wanted } = crd.upgrade;
  const before = progressOf(record);
  const hasRun = hasRunBy(record);
  const ended = [...(to.statuses ?? [])].filter(([step]) => !step.isReverse);
  const resting = isRollback ? ["finished"] : ["finished", "dormant"];
  const idle = stepsOf(migrations).filter(
    ({ id }) => !due.some(({ step }) => step.id === id) && !resting.includes(before.steps[id] ?? ""),
  );
  const post = to.post ?? (to.stage === "bridge" && isWrittenForRelease(state) ? before.post : undefined);
  // Only `post` says that a step which goes on has done no more than copy.
  const copying = post ? [] : stepsOf(record?.migrations ?? []).filter((step) => !hasRun(step));
  const changes = [
    ...copying.map(({ id }) => [id, undefined]),
    ...idle.map((step) => [step.id, takesDeclared(step, schemaOf(storageVersion(wanted))) ? "dormant" : "finished"]),
    ...due.flatMap(({ step: { id, isReverse } }) =>
      before.steps[id] === "dormant" && !isReverse ? [[id, undefined]] : [],
    ),
    ...needlessSteps(crd).map((id) => [id, "dormant"]),
    ...(isRollback ? unknown : []).map((step) => [step.id, goesBack && hasRun(step) ? "undone" : undefined]),
    ...ended.map(([{ id }, status]) => [id, status]),
  ];
  const hasObjects = crd.scan?.total !== 0;
  // An object keeps its base for as long as it has a source, which a dormant step leaves.
  const leavesSource = ended.some(([{ when }, status]) => when && status === "dormant");
  const sets = ended.flatMap(([{ kind, path, target = path }, status]) =>
    (kind === "set" || leavesSource) && status !== "syncing" ? [path, target] : [],
  );
  // A schema that keeps unknown fields doesn't prune the marker.
  const isMarking = declares(schemaOf(storageVersion(crd.upgrade.fenced.spec)), [MARKER]);
  const marks = [[MARKER], ["status", MARKER]].filter(
    (path) => to.stage === "final" && isMarking && view?.migrator && hasPlace(view.migrator.target, path),
  );
  const earlier = hasTried(history, "tidy", name) ? undefined : before;
  const listed = (known: string[] = [], more: Pattern[]): string[] => [
    ...new Set([...known, ...(hasObjects ? more.map(formatPath) : [])]),
  ];
  return {
    steps: (withEntries(before.steps, Object.fromEntries(changes) as Record<string, string | undefined>) ??
      {}) as MigrationProgress["steps"],
    post,
    // Only an apply goes by who owns an item.
    lists: listed(earlier?.lists, view && (view.migrator || crd.scan?.hasAppliers !== false) ? view.rekeyedLists : []),
    notes: listed(earlier?.notes, [...sets, ...marks]),
    shared: isRollback
      ? (goesBack && (sharedWithOlder(crd.upgrade) ?? before.shared)) || undefined
      : ((!to.statuses || to.post) && view?.migrator?.shared?.map(formatPath)) || undefined,
    unrestored: goesBack ? stillUnrestored(crd, !!to.statuses) : undefined,
  };
}

/** An upgrade that follows an unfinished rollback finds the newer fields in the CRD, and can't tell them from the older. */
function sharedWithOlder({ view }: CrdUpgrade): string[] | undefined {
  return view?.undone?.migrator.stages
    .flatMap(({ slots }) => slots)
    .filter(({ target, sources }) => !comesWith(view.old, view.target ?? {}, target, sources.length > 0))
    .map(({ target }) => formatPath(target));
}

/** What the record says of the newer release stays. A rollback undoes the steps that the older one doesn't know. */
export function widenedRecord(crd: ScannedCrd, spec: CrdSpec, isReversed: boolean): DraftRecord {
  const { upgrade } = crd;
  const { live, record, me, others, state, view, migrations, unknown } = upgrade;
  const isRollback = state.kind === "rolled-back";
  // Objects that have gone back to one release, and then to another, must go back to the first again.
  const isElsewhere = isRollback && record?.reversedFor !== me.content;
  const isUntouched = specDigest(spec) === specDigest(live.spec) && view?.migrator === undefined;
  const progress = progressOf(record);
  // An older owner that gets an old path back will write to it, so that move has to run again.
  const isBack = (step: Step): boolean =>
    step.kind === "move" && !!view?.migrator?.steps.some(({ id }) => id === step.id);
  const undone = unknown.filter(
    (step) => ["finished", "syncing"].includes(progress.steps[step.id] ?? "") && (isRollback || isBack(step)),
  );
  const changes = undone
    .filter((step) => isRollback || progress.steps[step.id] === "finished")
    .map((step) => [step.id, hasRunBy(record)(step) ? "undone" : undefined] as const);
  const steps = (withEntries(progress.steps, Object.fromEntries(changes)) ?? {}) as MigrationProgress["steps"];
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
  const unrestored = stillUnrestored(crd, isReversed);
  const rollback = isRollback && { post: undefined, shared: sharedWithOlder(upgrade), unrestored };
  return {
    record: widened,
    progress: { ...progress, steps, ...rollback },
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

/** The recorded steps that the release lacks stay, for an owner that has them, or to be undone. */
function withMigrations(record: CrdRecord | undefined, shipped: RecordedMigration[]): RecordedMigration[] {
  const recorded = record?.migrations ?? [];
  const current = recorded.map((migration) => {
    const own = shipped.find(({ name }) => name === migration.name) ?? migration;
    const [theirs, ours] = [stepsOf([migration]), stepsOf([own])];
    const isAmong = (steps: Step[], { id }: Step): boolean => steps.some((step) => step.id === id);
    const added = ours.filter((step) => !isAmong(theirs, step)).map(({ written }) => written);
    return theirs.every((step) => isAmong(ours, step)) ? own : { ...migration, steps: [...migration.steps, ...added] };
  });
  return [...current, ...shipped.filter(({ name }) => !recorded.some((other) => other.name === name))];
}

function inputOf({ crd, sourceDigest }: ShippedCrd): CrdRecord["input"] {
  return sourceDigest === undefined ? undefined : { source: sourceDigest, metadata: metadataDigest(crd.metadata) };
}

function keysOf(map: Record<string, string> | undefined, more: string[] = []): string[] {
  return [...new Set([...Object.keys(map ?? {}), ...more])].sort();
}
