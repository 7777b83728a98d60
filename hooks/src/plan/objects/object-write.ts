import { LIST_OWNERS_ANNOTATION, noteItemOwners, withItemOwners } from "../../migration/list-owners.js";
import { isOurUpdate } from "../../migration/managed-fields.js";
import { canKeep, movedFingerprint } from "../../migration/migrate.js";
import { claimsFor, type FieldClaim } from "../../migration/ownership.js";
import type { Change } from "../../migration/changes.js";
import { versionNamed } from "../../model/crd.js";
import { equal } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import type { MigrationMode } from "../../model/migration.js";
import { withEntries } from "../../model/patch.js";
import type { Path } from "../../model/path.js";
import { MigratedObject } from "./migrated-object.js";
import type { ObjectView } from "../assess/object-view.js";
import type { ObjectPass } from "../step.js";

/** What one object is to become. */
export interface ObjectWrite {
  /** The stored object itself, if no content changes. */
  after: KubeObject;
  /** The field ownership to set, and that part of it which the write itself will wipe. */
  claims: FieldClaim[];
  lost: FieldClaim[];
  /** The new paths, which are worth keeping even with an empty value; and the old ones whose values are there too. */
  targets: Path[];
  spare: Path[];
  /** Whether the object needs another write after this one. */
  isPartial?: boolean;
  /** For the run's history, when the write finishes the object's moves. */
  moved?: number;
}

function isLossy(change: Change): boolean {
  return (
    change.kind === "drop" ||
    (change.original &&
      (change.kind === "set" || "isRetyped" in change || (change.kind === "move" && !!change.isComputed)))
  );
}

/** `isBackedUp` says whether the backup holds these values of the object. */
export function planObjectWrite(
  stored: KubeObject,
  { upgrade, mode, lists }: ObjectPass,
  view: ObjectView,
  isBackedUp: (risks: string[]) => boolean,
): ObjectWrite {
  const { migrator } = view;
  const untouched = { after: stored, claims: [], lost: [], targets: [], spare: [] };
  if (lists) {
    const after = withItemOwners(stored, lists, view.old);
    return equal(after, stored) ? untouched : { ...untouched, after };
  }
  if (mode === undefined || migrator === undefined) return untouched;
  const object = new MigratedObject(stored, upgrade, view);
  const run = object.runIn(mode);
  const { changes, result } = run;
  const goes = (change: Change, by: MigrationMode): boolean => !(canKeep(change, migrator) && object.keeps(change, by));
  // Rule 6. A value set since the backup waits for the next round, which tops the backup up.
  const drops = (mode === "copy" ? changes : object.migrated.changes).some(
    (change) => isLossy(change) && goes(change, mode),
  );
  if (drops && !isBackedUp(object.risks() ?? [])) return untouched;

  const moves = changes.filter((change) => change.kind === "move");
  // Status is written first, so a value that leaves it must already be in its new place.
  const leavesStatus = moves.some(
    ({ outcome, path, to }) => outcome === "copied" && path[0] === "status" && to[0] !== "status",
  );
  const hasStatus = versionNamed(upgrade.live.spec, view.version)?.subresources?.status !== undefined;
  const isPartial = hasStatus && leavesStatus && mode !== "copy" && !equal(object.after("copy", run), stored);
  const now = isPartial ? "copy" : mode;
  const content = object.after(now, run);
  const spare = mode === "copy" ? [] : moves.filter((move) => !goes(move, now)).map(({ path }) => path);
  if (equal(content, stored)) return { ...untouched, spare };
  const owners = { [LIST_OWNERS_ANNOTATION]: noteItemOwners(stored, result, view.rekeyedLists, migrator) };
  const after = {
    ...content,
    metadata: { ...content.metadata, annotations: withEntries(content.metadata.annotations, owners) },
  };
  const entries = (stored.metadata.managedFields ?? []).filter((entry) => !isOurUpdate(entry));
  const finished = moves.filter((move) => !move.original || goes(move, now));
  return {
    after,
    ...claimsFor(run.stored, after, finished, migrator.bridge, entries),
    targets: changes.flatMap((change) =>
      change.kind === "drop" ? [] : [change.kind === "move" ? change.to : change.path],
    ),
    spare,
    isPartial,
    moved: now === "finish" && moves.length > 0 ? movedFingerprint(after, migrator) : undefined,
  };
}
