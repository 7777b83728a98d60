import { ignoring, isApiError } from "../cluster/errors.js";
import { counted, type Finding } from "../model/finding.js";
import type { DepartedCrd, DepartedResource } from "../model/observed.js";
import type { Report, ReportedStep } from "../model/report.js";
import { sameHook } from "../model/settings.js";
import { crdNameOf, describeReference, fateOf } from "../plan/carried.js";
import { cleanupForbidden, objectsInUse, otherOwner } from "../plan/prune.js";
import { deletionForbidden } from "../plan/resources.js";
import type { BackupIndex, Entry } from "./backup/format.js";
import { addToBackup, newBackup } from "./backup/take.js";
import { Halt, Outdated, type RunContext } from "./context.js";
import { readInventory, writeInventory } from "./inventory.js";
import { withLock } from "./lock.js";
import { CrdReader } from "./observe/crds.js";
import { observeOwned } from "./observe/departed.js";
import { isNamespaceGone, Owners } from "./observe/owners.js";
import { observeCarried, type Lookup } from "./observe/resources.js";
import { failureReport, withWarnings } from "./outcome.js";
import { deleteResource, handBack, waitUntilGone, type Carried } from "./steps/hand-over.js";
import { deleteEmptyCrd, disown } from "./steps/prune.js";

/** Deletes what a release carries, while its operator can still finalise it. CRDs stay, unless they may go and can. */
export async function uninstall(context: RunContext, deleteCrds: boolean): Promise<Report> {
  const { cluster, settings, findings } = context;
  const lookup = { cluster, crds: new CrdReader(cluster), owners: await Owners.of(cluster, settings.me) };
  const run = new Uninstall(context, lookup, deleteCrds);
  try {
    await run.run();
  } catch (error) {
    return failureReport(error, run.done, findings);
  }
  const steps = run.done;
  const outcome = steps.length > 0 ? `Done: ${counted(steps.length, "step")}` : "Nothing to do";
  return { status: steps.length > 0 ? "done" : "unchanged", steps, findings, summary: withWarnings(outcome, findings) };
}

class Uninstall {
  readonly done: ReportedStep[] = [];
  private readonly backup: BackupIndex;

  constructor(
    private readonly context: RunContext,
    private readonly lookup: Lookup,
    private readonly deleteCrds: boolean,
  ) {
    this.backup = newBackup(context, "uninstall");
  }

  async run(): Promise<void> {
    const { cluster, settings, findings } = this.context;
    const crds = await this.crds();
    const hasWork = crds.some((crd) => this.isOwner(crd) || this.obstacle(crd) === undefined);
    if (!hasWork && (await readInventory(cluster, settings.me)).length === 0) {
      return void findings.push(...crds.flatMap((crd) => this.obstacle(crd) ?? []));
    }
    // With its namespace gone, a release has no lock to take, and no other run to fear.
    if (await isNamespaceGone(cluster, settings.me.namespace)) return this.removeAll(crds);
    return withLock(this.context, async () => this.removeAll(await this.crds()));
  }

  private async removeAll(before: DepartedCrd[]): Promise<void> {
    const { cluster, settings } = this.context;
    const resources = await observeCarried(this.lookup, await readInventory(cluster, settings.me));
    await this.backUp(before, this.withFate(resources, "delete-resource"));
    await this.removeResources(resources);
    const after = await this.crds();
    // An operator that finalises its resources may leave a CRD empty that wasn't before.
    await this.backUp(
      after.filter(({ metadata }) => !this.backup.crds.some(({ uid }) => uid === metadata.uid)),
      [],
    );
    for (const crd of after) await this.removeCrd(crd);
  }

  /** A release that has been uninstalled owns nothing, but may come back for the CRDs that it wrote last. */
  private async crds(): Promise<DepartedCrd[]> {
    const { me } = this.context.settings;
    await this.lookup.crds.refresh();
    if (this.lookup.crds.listed === undefined) {
      const message = "this user is forbidden to list CRDs, and so can't find the release's";
      throw new Halt("refused", [{ code: "forbidden", severity: "error", message }]);
    }
    return observeOwned(this.lookup, (_, { owners, source }) =>
      [...owners, ...(source && this.deleteCrds ? [source] : [])].some((owner) => sameHook(owner, me)),
    );
  }

  private isOwner({ record }: DepartedCrd): boolean {
    return record.owners.some((owner) => sameHook(owner, this.context.settings.me));
  }

  private withFate(resources: DepartedResource[], fate: ReturnType<typeof fateOf>): Carried[] {
    const matching = resources.filter((resource) => fateOf(resource, this.context.settings.me, []) === fate);
    return matching.flatMap(({ reference, live }) => (live ? [{ reference, live }] : []));
  }

  private async backUp(crds: DepartedCrd[], resources: Carried[]): Promise<void> {
    const isConcerned = ({ metadata, others, objects }: DepartedCrd): boolean =>
      resources.some(({ reference }) => crdNameOf(reference) === metadata.name) ||
      (this.deleteCrds && others.length === 0 && objects?.count === 0);
    const entries: Entry[] = [
      ...crds.filter(isConcerned).flatMap(({ live }) => (live ? [{ crd: live }] : [])),
      ...resources
        .filter(({ live }) => live.metadata.deletionTimestamp === undefined)
        .map(({ reference, live }) => ({ plural: reference.plural, risks: [], object: live })),
    ];
    if (entries.length === 0) return;
    await addToBackup(this.context, this.backup, entries);
    const { id } = this.backup;
    if (this.done.some(({ action }) => action === "backup")) return;
    this.done.push({ action: "backup", backup: id, description: `back up what is to be deleted, as ${id}` });
  }

  private async removeResources(resources: DepartedResource[]): Promise<void> {
    const { context } = this;
    const note = (action: string, verb: string, { reference }: Carried): void => {
      const object = describeReference(reference);
      this.done.push({ action, crd: crdNameOf(reference), object, description: `${verb} ${object}` });
    };
    const staying = resources.filter(({ forbidden }) => forbidden).map(({ reference }) => reference);
    context.findings.push(...staying.map(deletionForbidden));
    for (const carried of this.withFate(resources, "hand-back")) {
      await handBack(context, carried);
      note("hand-back", "keep", carried);
    }
    const deleted: Carried[] = [];
    for (const carried of this.withFate(resources, "delete-resource").reverse()) {
      if (await deleteResource(context, carried)) deleted.push(carried);
      else staying.push(carried.reference);
    }
    for (const carried of deleted) note("delete-resource", "delete", carried);
    await waitUntilGone(context, deleted);
    if (resources.length > staying.length) await writeInventory(context.cluster, context.settings.me, staying);
  }

  private async removeCrd(crd: DepartedCrd): Promise<void> {
    const { name } = crd.metadata;
    let obstacle = this.obstacle(crd);
    try {
      if (obstacle === undefined && crd.live) {
        await deleteEmptyCrd(this.context, crd.live);
        return void this.done.push({ action: "prune", crd: name, description: "delete it: it is empty" });
      }
    } catch (error) {
      if (!(error instanceof Outdated) && !isApiError(error, 403)) throw error;
      obstacle = { code: "crd-in-use", severity: "warning", crd: name, message: `stays: ${error.message}` };
    }
    if (obstacle) this.context.findings.push(obstacle);
    if (!this.isOwner(crd) || !(await disown(this.context, name).then(() => true, ignoring(403)))) return;
    this.done.push({ action: "disown", crd: name, description: "stop owning it" });
  }

  /** Why a CRD stays. */
  private obstacle(crd: DepartedCrd): Finding | undefined {
    const { name } = crd.metadata;
    if (crd.forbidden) return cleanupForbidden(name);
    const severity = this.deleteCrds ? "warning" : "info";
    const owner = otherOwner(crd, { self: this.lookup.owners.self, revisions: [] });
    const use =
      owner === undefined
        ? objectsInUse(crd, () => false)
        : { code: "crd-in-use", crd: name, message: `${owner} has it` };
    if (use) return { ...use, severity, message: `stays: ${use.message}` };
    return this.deleteCrds
      ? undefined
      : { code: "crd-kept", severity, crd: name, message: "stays: --delete-crds was not given" };
  }
}
