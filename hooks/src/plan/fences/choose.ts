import { stepsOf } from "../../migration/kinds/index.js";
import { migratorFor, type Migrator } from "../../migration/migrate.js";
import { schemaOf, storageVersion, versionNamed, type CrdSpec } from "../../model/crd.js";
import { shellWord } from "../../model/finding.js";
import { overlaps, type Pattern } from "../../model/path.js";
import type { Phase } from "../../model/settings.js";
import { specDigest } from "../../schema/normalise.js";
import { declares, hasPlace } from "../../schema/walk.js";
import { isAhead, isWrittenForRelease } from "../assess/crd-state.js";
import { olderOwners } from "../assess/older-owners.js";
import type { CrdUpgrade, NewCrd, ObjectView } from "../assess/types.js";
import { isVisible } from "./cel.js";
import { endsOf, halfOf, MARKER, SPARE, type Fenced } from "./ends.js";
import { forBothOperators, forOldClients, type Fencing } from "./spec.js";

type Exempt = ReadonlyMap<string, string[]>;

/** The fences of the CRD that a run begins with. Each `pre` of an upgrade sets them anew, and nothing else does. */
export function fencingFor(
  upgrade: CrdUpgrade,
  phase: Phase | undefined,
  exempt?: Exempt,
): Fencing | "as-it-is" | undefined {
  const { state, view, live, fenced, shipped, bridge, record } = upgrade;
  if (isAhead(state)) {
    // These are the ones that the run will end with. An older owner's rollback may have set others, for its own steps.
    const keepsOldShape = state.kind === "retaining" && specDigest(fenced.spec) !== specDigest(shipped.crd.spec);
    if (keepsOldShape && olderOwners(upgrade).length > 0) return bridgeFencing(upgrade);
    const isSet = isWrittenForRelease(state) && (phase !== "pre" || state.kind !== "bridged");
    return isSet && !facesOtherWay(upgrade) ? "as-it-is" : bridgeFencing(upgrade, exempt);
  }
  // Two owners must not take turns at setting them.
  const isSame = specDigest(bridge) === specDigest(live.spec);
  const isFenced = fenced.spec.versions.some((version) => declares(schemaOf(version), [MARKER]));
  if (!view?.migrator || (isSame && isFenced && state.kind !== "rolled-back")) return isSame ? "as-it-is" : undefined;
  const theirs = stepsOf(record?.migrations ?? []).filter(
    ({ id }) => !view.migrator?.steps.some((step) => step.id === id && !step.isReverse),
  );
  return forBothOperators([...fencedBy(view), migratorFor(theirs, view.migrator)], view.version, exempt);
}

/** Another owner's rollback has set the fences, and they have no room for the spare copies that this release makes. */
function facesOtherWay({ view, fenced }: CrdUpgrade): boolean {
  const schema = schemaOf(storageVersion(fenced.spec));
  const ends = (view?.migrator ? endsOf(view.migrator) : []).filter(
    ({ path, isComparable }) => !isComparable && isVisible(schema, path) && declares(schema, [...halfOf(path), SPARE]),
  );
  return ends.length > 0 && !ends.some(({ path, key }) => declares(schema, [...halfOf(path), SPARE, key]));
}

export function hasMarker({ view }: CrdUpgrade): boolean {
  return view !== undefined && declares(view.fenced, [MARKER]);
}

/** For a first install of a release that serves versions on both sides of a move. */
export function firstFencing(crd: NewCrd): Fencing | undefined {
  const steps = crd.due.flatMap(({ step, spansVersions }) => (spansVersions ? [step] : []));
  const version = storageVersion(crd.wanted);
  const migrator =
    steps.length > 0 ? migratorFor(steps, { target: schemaOf(version), bridge: schemaOf(version) }) : undefined;
  return migrator && oldClientFencing(crd, migrator, version.name, crd.wanted);
}

export function bridgeFencing({ view }: CrdUpgrade, exempt?: Exempt): Fencing | undefined {
  return view && forBothOperators(fencedBy(view), view.version, exempt);
}

/** A `set` has no reverse with two ends. Its inputs come from the backup, which would not have an edit that is then erased. */
function fencedBy({ migrator, undone }: ObjectView): Fenced[] {
  const stages = (undone?.migrator.stages ?? []).map((at) => {
    const isDropped = (source: Pattern): boolean =>
      !at.sources.some(({ pattern, isMoved }) => isMoved && overlaps(pattern, source));
    return { ...at, slots: at.slots.filter(({ isSet, sources }) => isSet && sources.some(isDropped)) };
  });
  const leaving = stages.flatMap(({ slots }) => slots.map(({ target }) => target));
  if (!migrator || leaving.length === 0) return migrator ? [migrator] : [];
  return [{ ...migrator, stages: [...migrator.stages, ...stages], leaving }];
}

/** The fences of the CRD that an upgrade ends with. It `isOpen` for an older owner, or an object that could not be migrated. */
export function finalFencing(upgrade: CrdUpgrade, final: CrdSpec, isOpen: boolean): Fencing | undefined {
  const { view, shipped } = upgrade;
  if (!view?.migrator || final === shipped.crd.spec) return undefined;
  return isOpen ? bridgeFencing(upgrade) : oldClientFencing(upgrade, view.migrator, view.version, final);
}

function oldClientFencing(crd: NewCrd | CrdUpgrade, migrator: Migrator, version: string, final: CrdSpec): Fencing {
  const { shipped, due } = crd;
  const targets = migrator.stages.flatMap(({ slots }) => slots.map(({ target }) => target));
  const isOld = (name: string): boolean => {
    const version = versionNamed(shipped.crd.spec, name);
    return (
      !version?.served ||
      targets.some(
        (target) =>
          !hasPlace(schemaOf(version), target) && hasPlace(schemaOf(storageVersion(shipped.crd.spec)), target),
      )
    );
  };
  const stored = schemaOf(storageVersion(shipped.crd.spec));
  const isRead = due.flatMap(({ step }) => (step.vacates && hasPlace(stored, step.path) ? [step.path] : []));
  const oldVersions = final.versions.map(({ name }) => name).filter(isOld);
  return forOldClients(migrator, { isRead, oldVersions, version }, convertCommand(crd));
}

/** For the team that has the manifests. The paths of a hook's pod would mean nothing to it. */
export function convertCommand({ me: { chart }, migrations }: NewCrd | CrdUpgrade, flag = "--write"): string {
  const release = chart ? shellWord(`./${chart}`) : `CRDS${migrations.length > 0 ? " --migrations MIGRATIONS" : ""}`;
  return `crdlift convert MANIFESTS --crds ${release} ${flag}`;
}
