import { keeping, migrate, unmigrated, type Migrated } from "../../migration/migrate.js";
import { fieldPathOf, ownsField } from "../../migration/ownership.js";
import { originOf, type Change } from "../../migration/changes.js";
import { stagedRun } from "../../migration/staged.js";
import { riskDigest } from "../../model/at-risk.js";
import type { Schema } from "../../model/crd.js";
import {
  deployerEntries,
  deployersOf,
  isOurs,
  lastApplied,
  type DeployerClaim,
  type Self,
} from "../../model/deployer.js";
import { clone, equal } from "../../model/json.js";
import type { KubeObject, Metadata } from "../../model/kube.js";
import type { MigrationMode } from "../../model/migration.js";
import { anyIndex, expand, startsWith, valueAt, type Path, type Pattern } from "../../model/path.js";
import { defaultValue, prune, type Pruned } from "../../schema/coerce.js";
import { nodeAt } from "../../schema/walk.js";
import { isAhead } from "../assess/crd-state.js";
import type { CrdUpgrade } from "../assess/crd-upgrade.js";
import type { ObjectView } from "../assess/object-view.js";

/** Once this release carries an object, the field manager of the deployer that it was taken from is no claim. */
export function sendersOf(metadata: Metadata, self: Self): DeployerClaim[] {
  const claims = deployersOf(metadata, self);
  const isCarried = claims.some((claim) => claim.tool === "crdlift" && isOurs(claim));
  return isCarried ? claims.filter(({ isNamed }) => isNamed) : claims;
}

/** One object on its way through an upgrade: what it will be after each phase, and what stands in the way. */
export class MigratedObject {
  readonly migrated: Migrated;
  /** The values that the shipped schema has no place for. Some were moved there by a migration. */
  readonly unplaced: (Pruned & { origin: Path; moved: boolean; isDefault: boolean })[] = [];
  /** The migrated object as the shipped schema would keep it, before defaults. */
  readonly kept: KubeObject;
  readonly deployers: DeployerClaim[];
  /** A deployer of the object that is not known to be this release's. */
  readonly otherDeployer: DeployerClaim | undefined;
  private readonly runs: Partial<Record<MigrationMode, Migrated>> = {};

  constructor(
    readonly stored: KubeObject,
    private readonly upgrade: CrdUpgrade,
    private readonly view: ObjectView,
  ) {
    const { migrator, target, old } = view;
    this.deployers = sendersOf(stored.metadata, upgrade.self);
    this.otherDeployer = this.deployers.find((claim) => !isOurs(claim));
    this.migrated = migrator ? migrate(stored, migrator) : unmigrated(stored);
    const { result, changes } = this.migrated;
    this.kept = withOwnContent(result);
    for (const { path, value } of target ? prune(this.kept, target) : []) {
      const origin = originOf(path, changes);
      const isDefault = equal(value, defaultValue(nodeAt(old, origin)));
      this.unplaced.push({ path, value, origin, moved: !equal(origin, path), isDefault });
    }
    if (migrator && changes.length > 0) prune(result, migrator.bridge);
  }

  /** Whether the object must stay as it is, because migrating it would lose a value. */
  get isBlocked(): boolean {
    const loses = this.upgrade.state.kind !== "rolled-back" && this.unplaced.some((at) => at.moved && !at.isDefault);
    return loses || this.migrated.conflicts.length + this.migrated.faults.length > 0;
  }

  /** Whether one of the object's deployers has this path in its source. */
  isSent(path: Path): boolean {
    return this.deployers.length > 0 && isSent(this.stored, path, this.view.old);
  }

  /** Whether a change must wait for another release, whose deployer would undo it. */
  isHeld(change: Change): boolean {
    return change.original && this.otherDeployer !== undefined && this.isSent(change.path);
  }

  /** Whether the old value at a change's path is still there afterwards. */
  keeps(change: Change, mode: MigrationMode): boolean {
    const isAmong = (sources: Pattern[]): boolean => sources.some((source) => startsWith(change.path, source));
    if (this.isHeld(change) || isAmong(this.view.keptSources)) return true;
    switch (mode) {
      case "copy":
        return true;
      case "bothShapes":
        return change.kind === "move" && !isAmong(this.view.reusedSources);
      case "finish":
        return false;
    }
  }

  runIn(mode: MigrationMode): Migrated {
    const { migrator } = this.view;
    if (migrator === undefined || this.isBlocked) return this.migrated;
    return (this.runs[mode] ??= stagedRun(this.migrated, migrator, mode === "copy", (change) =>
      this.keeps(change, mode),
    ));
  }

  after(mode: MigrationMode, run = this.runIn(mode)): KubeObject {
    const { migrator } = this.view;
    if (migrator === undefined || this.isBlocked) return this.stored;
    return keeping(run, migrator, (change) => this.keeps(change, mode));
  }

  /** One short digest for each value that may be gone by the end of the upgrade. Undefined if the object won't change. */
  risks(): string[] | undefined {
    const { changes } = this.migrated;
    const changed = changes.filter(({ original }) => original).map(({ path }) => path);
    const unkept = isAhead(this.upgrade.state) ? this.unplaced : [];
    const pruned = unkept.filter(({ isDefault, path }) => isDefault || (!this.otherDeployer && this.isSent(path)));
    const paths = [...changed, ...pruned.map(({ origin }) => origin)];
    if (changes.length === 0 && paths.length === 0) return undefined;
    return paths
      .filter((path) => !paths.some((other) => other.length < path.length && startsWith(path, other)))
      .map((path) => riskDigest(path, valueAt(this.stored, path)));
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
