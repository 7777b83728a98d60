import { Base } from "../../migration/base.js";
import { LIST_OWNERS_ANNOTATION, noteItemOwners, withItemOwners } from "../../migration/list-owners.js";
import { isOurUpdate } from "../../migration/managed-fields.js";
import { claimsFor, fieldPathOf, ownsField, type FieldClaim } from "../../migration/ownership.js";
import { originsOf } from "../../migration/step.js";
import { versionNamed } from "../../model/crd.js";
import { equal } from "../../model/json.js";
import type { KubeObject } from "../../model/kube.js";
import { withEntries } from "../../model/patch.js";
import { expand, valueAt, type Path } from "../../model/path.js";
import type { ChangedDefault } from "../../schema/changed-defaults.js";
import { defaultValue } from "../../schema/coerce.js";
import { nodeAt } from "../../schema/walk.js";
import type { ObjectView } from "../assess/types.js";
import { MARKER, SPARE } from "../fences/ends.js";
import { withoutMarks } from "../fences/marks.js";
import type { ObjectPass } from "../step.js";
import { MigratedObject } from "./migrated-object.js";
import { losesValue } from "./undo.js";
import { targetsFingerprint } from "./witness.js";

/** What one object is to become. */
export interface ObjectWrite {
  /** The stored object itself, if no content changes. */
  after: KubeObject;
  /** The field ownership to set, and that part of it which the write itself will wipe. */
  claims: FieldClaim[];
  lost: FieldClaim[];
  /** The new paths, which are worth keeping even with an empty value; and those that admission may strip with no loss. */
  targets: Path[];
  spare: Path[];
  /** Rule 6: present if the write loses a value, which the backup must have first. */
  losing?: MigratedObject;
  /** Whether the object needs another write after this one. */
  isPartial?: boolean;
  /** For the run's history, where the write takes the old shape away. */
  finished?: number;
}

const MARKS = [[], ["status"]].flatMap((half) => [MARKER, SPARE].map((key) => [...half, key]));

export function planObjectWrite(
  stored: KubeObject,
  { upgrade, mode, tidies }: ObjectPass,
  view: ObjectView,
): ObjectWrite {
  const { migrator } = view;
  const untouched = { after: stored, claims: [], lost: [], targets: [], spare: MARKS };
  if (tidies) {
    const owned = tidies.lists.length > 0 ? withItemOwners(stored, tidies.lists, view.old) : stored;
    const after = new Base(stored, tidies.notes, view.old).write(withoutMarks(owned), []);
    return equal(after, stored) ? untouched : { ...untouched, after };
  }
  if (mode === undefined || migrator === undefined) return untouched;
  const object = new MigratedObject(stored, upgrade, view);
  const whole = object.passIn(mode);
  // Law 5: status is written first, so a value leaves it only once the rest of the object has what comes of it.
  const hasStatus = versionNamed(upgrade.live.spec, view.version)?.subresources?.status !== undefined;
  const inStatus = ([top]: Path): boolean => top === "status";
  const isPartial =
    hasStatus &&
    whole.taken.some(inStatus) &&
    whole.written.some((path) => !inStatus(path) && !equal(valueAt(whole.object, path), valueAt(stored, path))) &&
    migrator.stages.some(({ slots }) =>
      slots.some(
        ({ target, sources, inputs }) =>
          target[0] !== "status" && [...sources, ...inputs].some(([top]) => top === "status"),
      ),
    );
  const pass = isPartial ? object.passIn(mode, inStatus) : whole;
  const content = object.after(mode, pass);
  const cells = mode === "copy" ? [] : [...pass.merged];
  const spare = [...MARKS, ...cells.flatMap(({ sources }) => sources.map(({ path }) => path))];
  if (content === stored) return { ...untouched, spare };
  const owners = {
    [LIST_OWNERS_ANNOTATION]: noteItemOwners(stored, object.migrated.object, view.rekeyedLists, migrator),
  };
  const after = {
    ...content,
    metadata: { ...content.metadata, annotations: withEntries(content.metadata.annotations, owners) },
  };
  const entries = (stored.metadata.managedFields ?? []).filter((entry) => !isOurUpdate(entry));
  const sourcesOf = (leaf: Path): Path[] =>
    originsOf(leaf, migrator.steps).filter((source) => !equal(valueAt(stored, source), valueAt(after, source)));
  return {
    after,
    ...claimsFor(stored, withoutMarks(after), sourcesOf, migrator.bridge, entries),
    targets: [...pass.merged].filter(({ value }) => value !== undefined).map(({ path }) => path),
    spare,
    losing: losesValue(object, pass.taken) ? object : undefined,
    isPartial,
    finished: mode === "finish" ? targetsFingerprint(after, view) : undefined,
  };
}

/** Whether the object may have one of these defaults only on read. A value that a manager owns is stored. */
export function readsAsDefault(object: KubeObject, defaults: readonly ChangedDefault[], { old }: ObjectView): boolean {
  const isOwned = (path: Path): boolean => {
    const field = fieldPathOf(object, path, old);
    return field.length === path.length && !!object.metadata.managedFields?.some((entry) => ownsField(entry, field));
  };
  return defaults.some(({ path: pattern }) =>
    expand(object, pattern).some(
      (path) => equal(valueAt(object, path), defaultValue(nodeAt(old, pattern))) && !isOwned(path),
    ),
  );
}
