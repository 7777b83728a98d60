import { reversed } from "../../migration/down.js";
import { stepsOf } from "../../migration/kinds/index.js";
import { progressOf } from "../../migration/progress.js";
import type { Step } from "../../migration/step.js";
import {
  namesWebhook,
  schemaOf,
  specWriters,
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
import { startsWith } from "../../model/path.js";
import {
  usableRecord,
  type CrdRecord,
  type Owner,
  type RecordedMigration,
  type WebhookTrial,
} from "../../model/record.js";
import type { Release, ShippedCrd } from "../../model/release.js";
import { hasTried } from "../../model/run-history.js";
import { sameRelease } from "../../model/settings.js";
import { crdVersionOf } from "../../model/version.js";
import { specDigest } from "../../schema/normalise.js";
import { declares } from "../../schema/walk.js";
import {
  bridgeOf,
  withBothTypes,
  specTakesAway,
  withFieldsFor,
  withoutNames,
  withServed,
  withSharedFields,
  withStatusOf,
  withStorage,
} from "../specs/bridge.js";
import { conversionStateOf } from "./conversion-state.js";
import { compareAppVersions, hasOnlyNewShape, isAhead, order, sourceFor, stateOf } from "./crd-state.js";
import { withoutFences } from "../fences/spec.js";
import { dueSteps, hasRunBy, unknownSteps, type DueStep } from "./due-steps.js";
import { hasForeignWebhook } from "./foreign-webhook.js";
import { narrows, viewOf } from "./object-view.js";
import type { Assessment, Circumstances, CrdUpgrade, NewCrd } from "./types.js";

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
  { shipped: asShipped, live: fenced, others, earlier, readings }: ObservedCrd,
  migrations: RecordedMigration[],
  shortNames: ReadonlySet<string>,
  circumstances: Circumstances,
): NewCrd | CrdUpgrade {
  const { self, settings, history } = circumstances;
  const record = fenced && usableRecord(fenced.metadata);
  const isForeign = fenced !== undefined && !namesWebhook(asShipped.crd.spec) && hasForeignWebhook(fenced, record);
  const shipped = isForeign ? withConversionOf(fenced, asShipped) : asShipped;
  const { metadata, spec } = shipped.crd;
  const own = dueSteps(migrations, record, spec);
  const wanted = withSharedFields(
    spec,
    own.flatMap(({ step, spansVersions }) => (spansVersions ? [step] : [])),
  );
  const me = ownerOf(asShipped.crd, self);
  const unknown = unknownSteps(record, migrations);
  const recorded = stepsOf(record?.migrations ?? []).map(({ id }) => id);
  // Releases that share one CRD differ in their steps, so one may follow an unfinished rollback to another.
  const followsRollback = !!record?.rollback && compareAppVersions(me, sourceFor(me, record) ?? me) === 1;
  const isAfresh = record?.stage === "final" || followsRollback;
  const state = stateOf({
    me,
    shipped: shipped.crd,
    live: fenced,
    record,
    others,
    unknown,
    hasNewSteps: stepsOf(migrations).some(({ id }) => !recorded.includes(id)) || (isAfresh && own.length > 0),
    rollback: settings.rollback,
    isDenied: history.mayNotReturn.has(metadata.name),
    isExpected: settings.phase === "post" || history.seen.has(metadata.name),
  });
  const common = { name: metadata.name, self, shipped, wanted, me, migrations, due: own };
  if (state.kind === "absent" || state.kind === "vanished") return { ...common, state };
  if (fenced === undefined) throw new Error(`${metadata.name} is ${state.kind}, and not in the cluster`);

  const live = { ...fenced, spec: withoutFences(fenced.spec) };
  // Releases that only keep their fields as unknown all have one CRD, and differ in their steps.
  const isSame =
    record?.source?.content === me.content && (own.length === 0 || record.source.appVersion === me.appVersion);
  const isBehind = isSame || (unknown.length > 0 && !hasOnlyNewShape(spec, unknown));
  // A release that rolls back under a newer owner only adds, and leaves the rest to that owner.
  const source = record?.source;
  const hasGoneBack =
    !isSame && others.some((other) => source && sameRelease(other, source) && order(other, source) === -1);
  const isResumed = (record?.rollback === true || hasGoneBack) && isBehind && isAhead(state);
  const isRollback = state.kind === "returning" || state.kind === "rolled-back" || isResumed;
  const hasLostRecord = !record && specWriters(live, true).length > 0;
  const trial = hasTried(history, "wait-webhook", `${metadata.name} trial`) ? undefined : trialOf(live, record);
  const facts = { live, isRollback, trial, readings };
  const migrates = migrations.length > 0;
  const conversion = conversionStateOf({ ...facts, shipped: spec, isAhead: isAhead(state), isForeign, migrates });
  const wasTaken = state.kind === "overwritten" && earlier && narrows(earlier, [], live.spec, usesWebhook(live.spec));
  const outline = {
    ...common,
    ...facts,
    state,
    fenced,
    record,
    unknown,
    hasLostRecord,
    conversion,
    others: withRollout(others, record, me),
    earlier: wasTaken ? earlier : undefined,
  };
  const due = stepsFor(outline);
  const steps = due.map(({ step }) => step);
  const isClaimed = (name: string): boolean =>
    isAhead(state) && shortNames.has(`${name}.${spec.group}`) && !spec.names.shortNames?.includes(name);
  const upgrade = { ...outline, due, bridge: withoutNames(bridgeFor(outline, steps), isClaimed) };
  return { ...upgrade, view: viewOf(upgrade, circumstances) };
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

type Outline = Omit<CrdUpgrade, "bridge" | "view">;

/** A rollback is the same plan, with the steps that its release lacks run backwards. So is an older owner's, but it only copies. */
function stepsFor({ state, due, unknown, record, wanted, live, self, isRollback, hasLostRecord }: Outline): DueStep[] {
  // The spec shows that this very release was finished here.
  if (hasLostRecord && specDigest(live.spec) === specDigest(wanted))
    return due.filter(({ spansVersions }) => spansVersions);
  if (!isRollback && state.kind !== "superseded") return due;
  if (state.kind === "superseded" && (!record?.source || self.release === undefined)) return [];
  const hasEnded = hasRunBy(record);
  // `pre` has run every step on the copies that earlier steps make.
  const all = [...due.map(({ step }) => step), ...unknown];
  const isOnCopy = (step: Step): boolean =>
    all
      .slice(0, all.indexOf(step))
      .some((at) => (at.vacates || at.creates) && at.target && startsWith(step.path, at.target) && !hasEnded(at));
  const hasRun = (step: Step): boolean => state.kind !== "superseded" && (hasEnded(step) || isOnCopy(step));
  const back = reversed(unknown, schemaOf(storageVersion(wanted)), hasRun).map((step) => ({ step }));
  // A step is dormant because the newer release has a field at its source, and a rollback keeps that while it is in use.
  const { steps: statuses } = progressOf(record);
  const isOwed = ({ step, isDeclared }: DueStep): boolean =>
    step.kind !== "refuse" && !(isDeclared && !step.when) && statuses[step.id] !== "dormant";
  return [...back, ...due.filter(isOwed)];
}

function bridgeFor(outline: Outline, steps: Step[]): CrdSpec {
  const { live, record, state, wanted, earlier, others } = outline;
  const stored = storedVersions(live);
  const isSame = specDigest(live.spec) === specDigest(wanted) && steps.length === 0;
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
      const merged = bridgeOf(
        withBothTypes(old, wanted, steps),
        wanted,
        stored,
        steps,
        usesWebhook(old) || awaitsWebhook,
      );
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
          ? withFieldsFor(live.spec, wanted, [...recorded, ...steps])
          : bridgeOf(live.spec, wanted, stored, [...recorded, ...steps]);
      // The older operator writes status with the object, which the server ignores where there is a /status.
      const wider = state.kind === "rolled-back" && others.length === 0 ? withStatusOf(merged, wanted, false) : merged;
      // No fence sees a field that the live schema only keeps as unknown.
      const declaresEnd = ({ target = [] }: Step): boolean =>
        declares(schemaOf(storageVersion(wider)), target) && !declares(schemaOf(storageVersion(live.spec)), target);
      // Two owners must not take turns at rewriting descriptions.
      return specTakesAway(wider, live.spec) || steps.some(declaresEnd) ? wider : live.spec;
    }
  }
}
