import { keeping, migrate, type Migrated, type Migrator } from "../migration/migrate.js";
import { fieldPathOf, ownsField } from "../migration/ownership.js";
import { originOf, type Change } from "../migration/run-steps.js";
import type { Course, View } from "../model/course.js";
import type { Schema } from "../model/crd.js";
import { deployerEntries, deployerOf, lastApplied, type Deployer } from "../model/deployer.js";
import { clone, equal } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { anyIndex, expand, startsWith, type Path } from "../model/path.js";
import type { Revision } from "../model/step.js";
import { defaultValue, prune, type Pruned } from "../schema/coerce.js";
import { nodeAt } from "../schema/walk.js";

/** One object on its way through an upgrade: what it will be after each phase, and what stands in the way. */
export class Passage {
  readonly migrated: Migrated;
  /** The values that the shipped schema has no place for. Some were moved there by a migration. */
  readonly homeless: (Pruned & { origin: Path; moved: boolean; isDefault: boolean })[] = [];
  /** The migrated object as the shipped schema would keep it, before defaults. */
  readonly kept: KubeObject;
  readonly deployer: Deployer | undefined;

  constructor(
    readonly stored: KubeObject,
    private readonly course: Course,
    private readonly view: View,
  ) {
    const { migrator, target, old } = view;
    this.deployer = deployerOf(stored.metadata, course.self);
    this.migrated = migrator ? migrate(stored, migrator) : { stored, result: stored, changes: [], conflicts: [] };
    const { result, changes } = this.migrated;
    this.kept = withOwnContent(result);
    for (const { path, value } of target ? prune(this.kept, target) : []) {
      const origin = originOf(path, changes);
      const isDefault = equal(value, defaultValue(nodeAt(old, origin)));
      this.homeless.push({ path, value, origin, moved: !equal(origin, path), isDefault });
    }
    if (migrator && changes.length > 0) prune(result, migrator.bridge);
  }

  /** Whether the object must stay as it is, because migrating it would lose a value. */
  get isBlocked(): boolean {
    const loses = this.course.standing.kind !== "rollback" && this.homeless.some((at) => at.moved && !at.isDefault);
    return loses || this.migrated.conflicts.length > 0;
  }

  /** Whether the object's deployer has this path in its source. */
  isSent(path: Path): boolean {
    return this.deployer !== undefined && isSent(this.stored, path, this.view.old);
  }

  /** Whether a change must wait for another release, whose deployer would undo it. */
  isHeld(change: Change): boolean {
    return change.original && this.deployer?.ours === false && this.isSent(change.path);
  }

  /** Whether the old value at a change's path is still there after a revision. */
  keeps(change: Change, revision: Revision): boolean {
    return revision === "copy" || (revision === "bothShapes" && change.kind === "move") || this.isHeld(change);
  }

  after(revision: Revision): KubeObject {
    const migrator: Migrator | undefined = this.view.migrator;
    if (migrator === undefined || this.isBlocked) return this.stored;
    return keeping(this.migrated, migrator, (change) => this.keeps(change, revision));
  }

  /** The stored paths whose values may be gone by the end of the upgrade. Undefined if the object won't change. */
  risks(): Path[] | undefined {
    const { changes } = this.migrated;
    const changed = changes.filter(({ original }) => original).map(({ path }) => path);
    const unkept = this.course.standing.kind === "ahead" ? this.homeless : [];
    const pruned = unkept.filter(({ isDefault, path }) => isDefault || (this.deployer?.ours && this.isSent(path)));
    const paths = [...changed, ...pruned.map(({ origin }) => origin)];
    if (changes.length === 0 && paths.length === 0) return undefined;
    return paths.filter((path) => !paths.some((other) => other.length < path.length && startsWith(path, other)));
  }
}

/** A copy that shares only its metadata, which is often most of an object. */
function withOwnContent(object: KubeObject): KubeObject {
  return { ...clone({ ...object, metadata: null }), metadata: object.metadata };
}

function isSent(object: KubeObject, path: Path, schema: Schema): boolean {
  const manifest = lastApplied(object.metadata);
  if (manifest) return expand(manifest, anyIndex(path)).length > 0;
  const fieldPath = fieldPathOf(object, path, schema);
  return deployerEntries(object.metadata).some((entry) => ownsField(entry, fieldPath));
}
