import type { Migrator } from "../../migration/migrate.js";
import { movesIn, pathsOf, type CompiledStep } from "../../migration/steps.js";
import {
  readableVersion,
  schemaOf,
  storageVersion,
  storedVersions,
  versionNamed,
  type CrdSpec,
  type Schema,
} from "../../model/crd.js";
import type { PreviewSink } from "../../model/migration.js";
import { EACH, type Pattern } from "../../model/path.js";
import { takesAway } from "../../schema/merge.js";
import { specDigest } from "../../schema/normalise.js";
import { nodeAt } from "../../schema/walk.js";
import { effectiveSchema } from "../specs/bridge.js";
import { endsWithWebhook } from "./conversion-state.js";
import { isAhead } from "./crd-state.js";
import type { Circumstances, CrdUpgrade } from "./crd-upgrade.js";
import { hasComeBack } from "./due-steps.js";

/** How a CRD's objects are read, and what they are held against. */
export interface ObjectView {
  version: string;
  /** That version's schema in the cluster. */
  old: Schema;
  /** The shipped schema that they must fit. Absent where only a conversion webhook can tell. */
  target?: Schema;
  /** Whether the shipped storage schema can reject, lose or change anything that is stored. */
  narrows: boolean;
  migrator?: Migrator;
  /** The sources of moves that objects keep for good, and those that they lose even beside an old version. */
  keptSources: Pattern[];
  reusedSources: Pattern[];
  /** The keyed lists that are atomic in the bridge, because a step changes their key. */
  rekeyedLists: Pattern[];
  previews?: PreviewSink;
  kubernetes?: number;
  needs: "nothing" | "metadata" | "bodies";
}

export function viewOf(
  upgrade: Omit<CrdUpgrade, "view">,
  steps: CompiledStep[],
  { settings, history }: Circumstances,
): ObjectView | undefined {
  const { live, state, bridge, wanted, due, conversion } = upgrade;
  const version = versionNamed(live.spec, conversion.storeAs ?? "") ?? readableVersion(live.spec);
  if (version === undefined) return undefined;
  // Behind a webhook, each version has a shape of its own, and migrations speak of the storage version's.
  const isConverted = endsWithWebhook(conversion);
  const counterpart = isConverted ? versionNamed(wanted, version.name) : storageVersion(wanted);
  const target = counterpart && schemaOf(counterpart);
  const writtenUnder = schemaOf(versionNamed(bridge, version.name) ?? version);
  const isBeforeRollout = settings.phase === "pre" && state.kind !== "retaining";
  const running = isBeforeRollout ? ("from" as const) : ("to" as const);
  const migrates = target !== undefined && steps.length > 0 && counterpart?.storage === true;
  const migrator = migrates ? { steps, target, bridge: writtenUnder, running, moved: history.moved } : undefined;
  const isNarrower = isAhead(state) && narrows(live.spec, storedVersions(live), wanted, isConverted);
  const losesVersion = live.spec.versions.some(({ name, served }) => {
    const shipped = versionNamed(wanted, name);
    return shipped === undefined || (served && !shipped.served);
  });
  const bodies = migrator !== undefined || ((isNarrower || conversion.storeAs !== undefined) && target !== undefined);
  const sources = (picked: typeof due): Pattern[] => picked.map(({ step }) => pathsOf(step)[0]);
  return {
    version: version.name,
    old: effectiveSchema(live.spec, version),
    target,
    narrows: isNarrower,
    migrator,
    keptSources: sources(due.filter(({ spansVersions }) => spansVersions)),
    reusedSources: sources(due.filter((step) => target && isAhead(state) && hasComeBack(step, target))),
    rekeyedLists: migrator && isAhead(state) ? rekeyedLists(migrator) : [],
    previews: settings.previews,
    kubernetes: settings.kubernetes,
    needs: bodies ? "bodies" : isAhead(state) && losesVersion ? "metadata" : "nothing",
  };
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

export function isKeyedList(schema: Schema, path: Pattern): boolean {
  return nodeAt(schema, path)?.["x-kubernetes-list-type"] === "map";
}

function rekeyedLists({ steps, target, bridge }: Migrator): Pattern[] {
  const lists = movesIn(steps).flatMap(({ to }) => (to.at(-2) === EACH ? [to.slice(0, -2)] : []));
  return lists.filter((list) => isKeyedList(target, list) && !isKeyedList(bridge, list));
}
