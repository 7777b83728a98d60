import { COPIED_ANNOTATION } from "../../migration/base.js";
import { leftovers, type Leftovers } from "../../migration/leftovers.js";
import { contentCopy } from "../../migration/edit.js";
import { FINISH, migrate, type Limits, type Migrated } from "../../migration/migrate.js";
import { originsOf } from "../../migration/step.js";
import { up } from "../../migration/up.js";
import { riskDigest } from "../../model/at-risk.js";
import { deployersOf, isOurs, type DeployerClaim, type Self } from "../../model/deployer.js";
import { equal } from "../../model/json.js";
import type { KubeObject, Metadata } from "../../model/kube.js";
import type { MigrationMode } from "../../model/migration.js";
import { formatPath, overlaps, valueAt, type Path } from "../../model/path.js";
import { defaultValue, fillDefaults, prune, type Pruned } from "../../schema/coerce.js";
import { nodeAt } from "../../schema/walk.js";
import { isAhead } from "../assess/crd-state.js";
import type { CrdUpgrade, ObjectView } from "../assess/types.js";
import { withMarks, withoutMarks } from "../fences/marks.js";
import { isTooLarge } from "../rules/object-too-large.js";
import { witnessOf, type ObjectWitness } from "./witness.js";

/** Once this release carries an object, the field manager of the deployer that it was taken from is no claim. */
export function sendersOf(metadata: Metadata, self: Self): DeployerClaim[] {
  const claims = deployersOf(metadata, self);
  const isCarried = claims.some((claim) => claim.tool === "crdlift" && isOurs(claim));
  return isCarried ? claims.filter(({ isNamed }) => isNamed) : claims;
}

const hasBase = ({ metadata }: KubeObject): boolean => metadata.annotations?.[COPIED_ANNOTATION] !== undefined;

/** One object on its way through an upgrade: what it will be after each phase, and what stands in the way. */
export class MigratedObject {
  /** The stored object without the marker. */
  readonly content: KubeObject;
  /** With nothing of the old shape left. */
  readonly migrated: Migrated;
  /** The values that the shipped schema has no place for. Some were moved there by a migration. */
  readonly unplaced: (Pruned & { origin: Path; moved: boolean; isDefault: boolean })[] = [];
  /** The migrated object as the shipped schema would keep it, before defaults. */
  readonly kept: KubeObject;
  readonly deployers: DeployerClaim[];
  /** A deployer of the object that is not known to be this release's. */
  readonly otherDeployer: DeployerClaim | undefined;
  readonly witness: ObjectWitness;
  /** Whether a pass has turned out to leave the object such that the next would fail on it. */
  isUnstable = false;
  private readonly leftovers?: Leftovers;
  private readonly passes: Partial<Record<MigrationMode, Migrated>> = {};

  constructor(
    readonly stored: KubeObject,
    private readonly upgrade: CrdUpgrade,
    readonly view: ObjectView,
  ) {
    const { migrator, target, old, undone } = view;
    const content = (this.content = withoutMarks(stored));
    this.deployers = sendersOf(stored.metadata, upgrade.self);
    this.otherDeployer = this.deployers.find((claim) => !isOurs(claim));
    this.witness = witnessOf(stored, this.deployers, view);
    this.migrated = migrate(content, migrator, FINISH, this.witness);
    if (migrator && undone && target) {
      const steps = migrator.steps.filter(({ isReverse }) => isReverse);
      const down = (): KubeObject => up(content, steps, migrator, { saved: this.witness.saved }).object;
      this.leftovers = leftovers(content, target, { ...undone, pass: this.migrated, down });
    }
    this.kept = contentCopy(this.migrated.object);
    for (const { path, value } of target ? prune(this.kept, target) : []) {
      const origin = this.originOf(path);
      if (valueAt(content, origin) === undefined) continue;
      const isDefault = equal(value, defaultValue(nodeAt(old, origin)));
      this.unplaced.push({ path, value, origin, moved: !equal(origin, path), isDefault });
    }
  }

  /** Whether the object must stay as it is, because migrating it would lose a value. */
  get isBlocked(): boolean {
    const loses = !this.view.undone && this.unplaced.some((at) => at.moved && !at.isDefault);
    return loses || this.migrated.faults.length > 0;
  }

  /** Where the stored object has the value that ends up at a path. */
  originOf(path: Path): Path {
    const origins = [path, ...originsOf(path, this.view.migrator?.steps ?? [])];
    return origins.find((origin) => valueAt(this.content, origin) !== undefined) ?? path;
  }

  /** Whether the stored value at a path stays for good: another deployer would send it again, or a rollback has no place for it. */
  isHeld(path: Path): boolean {
    return (!!this.otherDeployer && this.witness.isDeployed(path)) || !!this.leftovers?.paths.has(formatPath(path));
  }

  /** `waiting` are sources that stay for one more write. */
  passIn(mode: MigrationMode, waiting?: (path: Path) => boolean): Migrated {
    const { migrator, keptSources } = this.view;
    const keeps: Limits["keeps"] = (path, isMoved) =>
      (isMoved && mode === "bothShapes") ||
      this.isHeld(path) ||
      keptSources.some((source) => overlaps(path, source)) ||
      !!waiting?.(path);
    const copies = this.upgrade.state.kind === "superseded" ? "fills" : "adds";
    const limits = { mode: mode === "copy" ? copies : "finishes", keeps, notes: this.leftovers?.notes } as const;
    const run = (): Migrated => migrate(this.content, migrator, limits, this.witness, this.migrated);
    return waiting ? run() : (this.passes[mode] ??= run());
  }

  /** The object as it is to be stored; the stored one itself if nothing changes. */
  after(mode: MigrationMode, pass = this.passIn(mode), turns = 2): KubeObject {
    const after = this.written(pass);
    // What other steps or later stages have left can take more passes to settle, and a second run is to write nothing.
    const hasHistory = hasBase(this.stored) || !!this.view.undone || pass.taken.length > 0 || pass.merges.length > 1;
    const isFinished = mode !== "copy" && !hasBase(after);
    if (turns === 0 || !hasHistory || after === this.stored || isFinished || pass !== this.passIn(mode)) return after;
    const again = new MigratedObject(after, this.upgrade, this.view);
    const settled = again.after(mode, undefined, turns - 1);
    this.isUnstable ||= again.isBlocked;
    return equal(settled, this.stored) ? this.stored : settled;
  }

  private written(pass: Migrated): KubeObject {
    const { stored, view } = this;
    const { migrator, fenced } = view;
    if (migrator === undefined || this.isBlocked || pass.faults.length > 0) return stored;
    const object = contentCopy(pass.object);
    prune(object, migrator.bridge);
    fillDefaults(object, migrator.bridge);
    const hasNewerOwner = !isAhead(this.upgrade.state) && this.upgrade.others.length > 0;
    const marked = (hasSpares: boolean): KubeObject =>
      withMarks(stored, { ...pass, object }, migrator, fenced, { hasSpares, hasNewerOwner });
    const after = marked(true);
    return after !== stored && isTooLarge(after, stored) ? marked(false) : after;
  }

  /** The stored values that the final CRD prunes, and that nothing keeps in its schema. */
  pruned(): Path[] {
    const unkept = isAhead(this.upgrade.state) ? this.unplaced : [];
    const isOurs = (path: Path): boolean => !this.otherDeployer && this.witness.isDeployed(path);
    return unkept.filter(({ isDefault, path }) => isDefault || isOurs(path)).map(({ origin }) => origin);
  }

  /** One short digest for each value that may be gone by the end of the upgrade. Undefined if the object won't change. */
  risks(): string[] | undefined {
    const paths = [...this.migrated.taken, ...this.pruned()];
    if (paths.length + this.migrated.written.length === 0) return undefined;
    return paths.map((path) => riskDigest(path, valueAt(this.content, path)));
  }
}
