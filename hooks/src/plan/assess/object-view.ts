import { migratorFor, type Migrator } from "../../migration/migrate.js";
import { stepsOf } from "../../migration/kinds/index.js";
import { progressOf } from "../../migration/progress.js";
import {
  readableVersion,
  schemaOf,
  storageVersion,
  storedVersions,
  versionNamed,
  type CrdSpec,
  type Schema,
} from "../../model/crd.js";
import { equal, own } from "../../model/json.js";
import { overlaps, parsePattern, type Pattern } from "../../model/path.js";
import { changedDefaults } from "../../schema/changed-defaults.js";
import { takesAway } from "../../schema/merge.js";
import { specDigest } from "../../schema/normalise.js";
import { isPlainlySame } from "../../schema/shape.js";
import { childOf, childrenOf, comesWith } from "../../schema/walk.js";
import { fencingFor } from "../fences/choose.js";
import { effectiveSchema } from "../specs/bridge.js";
import { endsWithWebhook } from "./conversion-state.js";
import { isAhead, isWrittenForRelease } from "./crd-state.js";
import { hasRunBy } from "./due-steps.js";
import type { Circumstances, CrdUpgrade, ObjectView } from "./types.js";

type Outline = Omit<CrdUpgrade, "view">;

export function viewOf(upgrade: Outline, circumstances: Circumstances): ObjectView | undefined {
  const { live, state, bridge, wanted, due, conversion } = upgrade;
  const { settings, history } = circumstances;
  const version = versionNamed(live.spec, conversion.storeAs ?? "") ?? readableVersion(live.spec);
  if (version === undefined) return undefined;
  // Behind a webhook, each version has a shape of its own, and migrations speak of the storage version's.
  const isConverted = endsWithWebhook(conversion);
  const counterpart = isConverted ? versionNamed(wanted, version.name) : storageVersion(wanted);
  const [old, target] = [effectiveSchema(live.spec, version), counterpart && schemaOf(counterpart)];
  const schemaIn = (spec: CrdSpec): Schema => schemaOf(versionNamed(spec, version.name) ?? version);
  const shapes = target && counterpart?.storage ? { target, bridge: schemaIn(bridge) } : undefined;
  const migrator = shapes && migratorOf(upgrade, old, shapes, circumstances);
  const isNarrower = isAhead(state) && narrows(live.spec, storedVersions(live), wanted, isConverted);
  const losesVersion = live.spec.versions.some(({ name, served }) => {
    const shipped = versionNamed(wanted, name);
    return shipped === undefined || (served && !shipped.served);
  });
  const bodies = migrator !== undefined || ((isNarrower || conversion.storeAs !== undefined) && target !== undefined);
  const flips = (from: Schema, to: Schema | undefined): ObjectView["defaults"]["late"] =>
    bodies && to ? changedDefaults(from, to).filter((changed) => changed.old !== undefined) : [];
  const view: ObjectView = {
    version: version.name,
    old,
    fenced: schemaIn(upgrade.fenced.spec),
    target,
    narrows: isNarrower,
    migrator,
    undone: migrator?.steps[0]?.isReverse
      ? {
          migrator: migratorFor(upgrade.unknown, { target: migrator.bridge, bridge: migrator.bridge }),
          hasRun: hasRunBy(upgrade.record),
        }
      : undefined,
    keptSources: due.flatMap(({ step, spansVersions }) => (spansVersions ? [step.path] : [])),
    rekeyedLists: target && isAhead(state) ? newlyGranular(schemaIn(bridge), target) : [],
    defaults: { early: flips(old, schemaIn(bridge)), late: isAhead(state) ? flips(schemaIn(bridge), target) : [] },
    isDeployed: settings.phase === "post",
    finished: history.finished,
    previews: settings.previews,
    kubernetes: settings.kubernetes,
    needs: bodies ? "bodies" : isAhead(state) && losesVersion ? "metadata" : "nothing",
  };
  const fence = fencingFor({ ...upgrade, view }, settings.phase);
  return fence === "as-it-is" ? view : { ...view, fenced: schemaIn(fence?.(bridge, history.celRefused) ?? bridge) };
}

function migratorOf(
  upgrade: Outline,
  old: Schema,
  shapes: Pick<Migrator, "target" | "bridge">,
  { settings }: Circumstances,
): Migrator | undefined {
  const { name, state, due, conversion } = upgrade;
  // Behind a webhook, the storage version has no room for the new shape until it has lost the old.
  const running = due.filter(
    ({ isDeclared, spansVersions }) => !(isDeclared && spansVersions && endsWithWebhook(conversion)),
  );
  if (running.length === 0) return undefined;
  const doubted = running
    .filter(({ isDeclared, spansVersions }) => isDeclared && !spansVersions)
    .map(({ step }) => step.path);
  const isCopied = state.kind === "bridged" && settings.phase === "post" && !settings.copyInPost?.includes(name);
  const migrator = migratorFor(
    running.map(({ step }) => step),
    {
      ...shapes,
      running: settings.phase === "pre" && state.kind !== "retaining" ? "old" : "new",
      doubted,
      mayBeNew: (hasBase) => settings.phase !== "pre" && (hasBase || isCopied),
    },
  );
  return { ...migrator, shared: sharedTargets(upgrade, migrator, old) };
}

/** Once the bridge is written, only the record knows which targets the old release has too. */
function sharedTargets(
  { record, state, isRollback }: Outline,
  { stages, bridge }: Migrator,
  old: Schema,
): Pattern[] | undefined {
  const { shared, steps: statuses } = progressOf(record);
  const recorded = shared?.map(parsePattern);
  if (isRollback || state.kind === "superseded") return [];
  if (isWrittenForRelease(state)) return recorded;
  const begun = stepsOf(record?.migrations ?? []).filter(({ id }) => own(statuses, id) !== "dormant");
  const kept = (record?.kept ?? []).flatMap((item) => ("field" in item ? [parsePattern(item.field)] : []));
  return stages
    .flatMap(({ slots }) => slots)
    .flatMap(({ target, steps, isSet }) => {
      const isKnown = recorded !== undefined || (!record?.rollback && !record?.reversedFor);
      const hasBegun = isKnown && steps.some(({ id }) => begun.some((other) => other.id === id));
      const isShared = hasBegun
        ? recorded?.some((path) => equal(path, target))
        : !comesWith(bridge, old, target) && !(isSet && kept.some((path) => overlaps(path, target)));
      return isShared ? [target] : [];
    });
}

export function narrows(old: CrdSpec, stored: readonly string[], next: CrdSpec, converts: boolean): boolean {
  if (specDigest(old) === specDigest(next) && stored.length <= 1) return false;
  const nextStorage = storageVersion(next);
  return old.versions
    .filter(({ name, storage }) => storage || stored.includes(name) || (converts && name === nextStorage.name))
    .some((version) => {
      const target = converts ? versionNamed(next, version.name) : nextStorage;
      return target !== undefined && takesAway(effectiveSchema(old, version), effectiveSchema(next, target));
    });
}

/** Whether its items or its keys can have field managers of their own. */
export function isGranular(node: Schema | undefined): boolean {
  if (node?.type === "array") return (node["x-kubernetes-list-type"] ?? "atomic") !== "atomic";
  return node?.type === "object" && node["x-kubernetes-map-type"] !== "atomic";
}

function newlyGranular(old: Schema, next: Schema, at: Pattern = []): Pattern[] {
  if (isPlainlySame(old, next) || old.type !== next.type || !isGranular(next)) return [];
  if (!isGranular(old)) return [at];
  return childrenOf(next).flatMap(([key, child]) => newlyGranular(childOf(old, key) ?? child, child, [...at, key]));
}
