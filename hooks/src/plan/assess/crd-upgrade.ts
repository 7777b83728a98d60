import { stepsOf, type CompiledStep } from "../../migration/steps.js";
import {
  namesWebhook,
  schemaOf,
  storageVersion,
  storedVersions,
  usesWebhook,
  versionNamed,
  type Crd,
  type CrdSpec,
} from "../../model/crd.js";
import type { Self } from "../../model/deployer.js";
import { equal } from "../../model/json.js";
import type { ObservedCrd } from "../../model/observed.js";
import type { Reading } from "../../model/reading.js";
import {
  usableRecord,
  type CrdRecord,
  type Owner,
  type RecordedMigration,
  type WebhookTrial,
} from "../../model/record.js";
import type { Release, ShippedCrd } from "../../model/release.js";
import type { RunHistory } from "../../model/run-history.js";
import { sameRelease, type Settings } from "../../model/settings.js";
import { crdVersionOf } from "../../model/version.js";
import { specDigest } from "../../schema/normalise.js";
import {
  bridgeOf,
  specTakesAway,
  withFieldsFor,
  withoutNames,
  withServed,
  withStatusOf,
  withStorage,
} from "../specs/bridge.js";
import { hasTried } from "../context.js";
import { conversionStateOf, type ConversionState } from "./conversion-state.js";
import { isAhead, stateOf, type CrdState, type LiveCrdState } from "./crd-state.js";
import { dueSteps, rollbackSteps, type DueStep } from "./due-steps.js";
import { hasForeignWebhook } from "./foreign-webhook.js";
import { narrows, viewOf, type ObjectView } from "./object-view.js";

/** What a release wants of a CRD. Specs are normalised. */
interface Wanted {
  name: string;
  self: Self;
  shipped: ShippedCrd;
  /** The shipped spec; or, where its versions would destroy each other's migrated fields, their union. */
  wanted: CrdSpec;
  me: Owner;
  migrations: RecordedMigration[];
  due: DueStep[];
}

export interface NewCrd extends Wanted {
  state: Exclude<CrdState, LiveCrdState>;
}

/** What can be told about upgrading one CRD before any of its objects is read. */
export interface CrdUpgrade extends Wanted {
  state: LiveCrdState;
  live: Crd;
  record?: CrdRecord;
  /** The other owners that still exist. */
  others: Owner[];
  /** Whether the release is an earlier revision than the one that the cluster had. */
  isRollback: boolean;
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

export interface Assessment {
  missing: NewCrd[];
  present: CrdUpgrade[];
}

export interface Circumstances {
  self: Self;
  settings: Settings;
  history: RunHistory;
}

export function assessCrds(release: Release, crds: readonly ObservedCrd[], circumstances: Circumstances): Assessment {
  const migrations = new Map<string, RecordedMigration[]>();
  for (const { crd, name, steps } of release.migrations.filter((migration) => migration.steps.length > 0)) {
    migrations.set(crd, [...(migrations.get(crd) ?? []), { name, steps }]);
  }
  const shortNames = new Set(
    release.crds.flatMap(({ crd: { spec } }) => (spec.names.shortNames ?? []).map((name) => `${name}.${spec.group}`)),
  );
  const all = crds.map((crd) =>
    assess(crd, migrations.get(crd.shipped.crd.metadata.name) ?? [], shortNames, circumstances),
  );
  return { missing: all.filter((crd): crd is NewCrd => !("live" in crd)), present: all.filter((crd) => "live" in crd) };
}

function assess(
  { shipped: asShipped, live, others, earlier, readings }: ObservedCrd,
  migrations: RecordedMigration[],
  shortNames: ReadonlySet<string>,
  circumstances: Circumstances,
): NewCrd | CrdUpgrade {
  const { self, settings, history } = circumstances;
  const record = live && usableRecord(live.metadata);
  const isForeign = live !== undefined && !namesWebhook(asShipped.crd.spec) && hasForeignWebhook(live, record);
  const shipped = isForeign ? withConversionOf(live, asShipped) : asShipped;
  const { metadata, spec } = shipped.crd;
  const due = dueSteps(migrations, record, spec);
  const spanning = due.filter(({ spansVersions }) => spansVersions).map(({ step }) => step);
  const wanted = spanning.length > 0 ? bridgeOf(spec, spec, [], spanning) : spec;
  const me = ownerOf(asShipped.crd, self);
  const unknownMigrations = notAmong(record?.migrations ?? [], migrations);
  const isRecorded = (migration: RecordedMigration): boolean =>
    record?.migrations.some((known) => equal(known, migration)) ?? false;
  const state = stateOf({
    me,
    shipped: shipped.crd,
    live,
    record,
    others,
    unknownMigrations,
    hasNewSteps: !migrations.every(isRecorded) || (record?.stage === "final" && due.length > 0),
    rollback: settings.rollback,
    isExpected: settings.phase === "post" || history.seen.has(metadata.name),
  });
  const common = { name: metadata.name, self, shipped, wanted, me, migrations, due };
  if (state.kind === "absent" || state.kind === "vanished") return { ...common, state };
  if (live === undefined) throw new Error(`${metadata.name} is ${state.kind}, and not in the cluster`);

  const isRollback =
    state.kind === "returning" ||
    state.kind === "rolled-back" ||
    (state.kind === "bridged" && record?.rollback === true);
  const trial = hasTried(history, "wait-webhook", `${metadata.name} trial`) ? undefined : trialOf(live, record);
  const facts = { live, isRollback, trial, readings };
  const migrates = migrations.length > 0;
  const conversion = conversionStateOf({ ...facts, shipped: spec, isAhead: isAhead(state), isForeign, migrates });
  const wasTaken = state.kind === "overwritten" && earlier && narrows(earlier, [], live.spec, usesWebhook(live.spec));
  const outline = {
    ...common,
    ...facts,
    state,
    record,
    conversion,
    others: withRollout(others, record, me),
    earlier: wasTaken ? earlier : undefined,
  };
  const steps = stepsFor(outline, unknownMigrations);
  const isClaimed = (name: string): boolean =>
    isAhead(state) && shortNames.has(`${name}.${spec.group}`) && !spec.names.shortNames?.includes(name);
  const upgrade = { ...outline, bridge: withoutNames(bridgeFor(outline, steps), isClaimed) };
  return { ...upgrade, view: viewOf(upgrade, steps, circumstances) };
}

function withConversionOf({ spec: { conversion } }: Crd, { crd, location }: ShippedCrd): ShippedCrd {
  return { crd: { ...crd, spec: { ...crd.spec, conversion } }, location };
}

/** Once an object may be stored in a version that came with the webhook, there is no going back to what was there. */
function trialOf(live: Crd, record: CrdRecord | undefined): WebhookTrial | undefined {
  const trial = record?.stage === "bridge" && usesWebhook(live.spec) ? record.trial : undefined;
  return storedVersions(live).every((name) => trial?.served.includes(name)) ? trial : undefined;
}

/** A lone owner doesn't record that it is between its phases, so the release that joins it does. */
function withRollout(others: Owner[], record: CrdRecord | undefined, me: Owner): Owner[] {
  if (record?.stage !== "bridge" || record.owners.some((owner) => sameRelease(owner, me))) return others;
  return others.map((owner) =>
    record.source && sameRelease(owner, record.source) ? { ...owner, rollingOut: true } : owner,
  );
}

function ownerOf(crd: Crd, { namespace, release, scope, chart, appVersion, helm }: Self): Owner {
  const copy = { crdVersion: crdVersionOf(crd.metadata), content: specDigest(crd.spec) };
  // Another release would look for the revisions in this one's namespace.
  const storage = helm?.isElsewhere ? undefined : helm?.storage;
  const kept = { helm: storage === "secrets" || undefined, helmConfigMaps: storage === "configmaps" || undefined };
  return { namespace, release, scope, chart, appVersion, ...copy, ...kept };
}

export function notAmong(migrations: RecordedMigration[], known: RecordedMigration[]): RecordedMigration[] {
  return migrations.filter(({ name }) => !known.some((other) => other.name === name));
}

/** Whether some object may be stored in a version other than the shipped storage version. */
export function needsRewrite({ live, wanted }: Pick<CrdUpgrade, "live" | "wanted">): boolean {
  return !equal(storedVersions(live), [storageVersion(wanted).name]);
}

/** The version that objects are to be stored in next. */
export function nextStorage({ conversion, wanted }: Pick<CrdUpgrade, "conversion" | "wanted">): string {
  return conversion.storeAs ?? storageVersion(wanted).name;
}

/** The served versions that the release no longer serves. */
export function droppedVersions({ live, wanted }: Pick<CrdUpgrade, "live" | "wanted">): string[] {
  const dropped = live.spec.versions.filter(({ name }) => !versionNamed(wanted, name)?.served);
  return dropped.filter(({ served }) => served).map(({ name }) => name);
}

/** The other owners whose operators may still use what this copy drops. */
export function olderOwners({ others, me }: Pick<CrdUpgrade, "others" | "me">): Owner[] {
  return others.filter((owner) => !sameRelease(owner, me) && (owner.content !== me.content || owner.rollingOut));
}

type Outline = Omit<CrdUpgrade, "bridge" | "view">;

function stepsFor({ state, due, record, wanted, me }: Outline, unknown: RecordedMigration[]): CompiledStep[] {
  if (state.kind === "superseded") return [];
  if (state.kind !== "rolled-back") return due.map(({ step }) => step);
  return record?.reversedFor === me.content ? [] : rollbackSteps(due, unknown, schemaOf(storageVersion(wanted)));
}

function bridgeFor(outline: Outline, steps: CompiledStep[]): CrdSpec {
  const { live, record, state, me, wanted, earlier, others } = outline;
  const stored = storedVersions(live);
  const isSame = specDigest(live.spec) === me.content && steps.length === 0;
  switch (state.kind) {
    case "bridged":
    case "retaining":
    case "current":
      return live.spec;
    case "outdated":
    case "returning":
    case "overwritten": {
      if (isSame && !needsRewrite(outline) && !earlier) return live.spec;
      const rescued = earlier && bridgeOf({ ...earlier, conversion: live.spec.conversion }, live.spec, stored, []);
      const old = rescued ? withStorage(rescued, storageVersion(live.spec).name) : live.spec;
      const awaitsWebhook = outline.conversion.kind === "starting" && !usesWebhook(live.spec);
      const merged = bridgeOf(old, wanted, stored, steps, usesWebhook(old) || awaitsWebhook);
      const bridge = state.kind === "returning" ? withStatusOf(merged, wanted, false) : merged;
      // Until its webhook is on, a new version would show objects unconverted.
      return awaitsWebhook ? withServed(bridge, ({ name }) => versionNamed(old, name)?.served === true) : bridge;
    }
    case "rolled-back":
    case "superseded":
    case "contested": {
      if (isSame) return live.spec;
      const recorded = stepsOf(record?.migrations ?? []);
      const hasVersions = wanted.versions.every(({ name, served }) => !served || versionNamed(live.spec, name)?.served);
      const merged =
        state.kind === "superseded" && hasVersions
          ? withFieldsFor(live.spec, wanted, recorded)
          : bridgeOf(live.spec, wanted, stored, [...recorded, ...steps]);
      // The older operator writes status with the object, which the server ignores where there is a /status.
      const wider = state.kind === "rolled-back" && others.length === 0 ? withStatusOf(merged, wanted, false) : merged;
      // Two owners must not take turns at rewriting descriptions.
      return specTakesAway(wider, live.spec) ? wider : live.spec;
    }
  }
}
