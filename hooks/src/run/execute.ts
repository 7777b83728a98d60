import { isApiError } from "../cluster/errors.js";
import type { Self } from "../model/deployer.js";
import { counted } from "../model/finding.js";
import type { ReportedStep } from "../model/report.js";
import { reported, stepKey, type CrdAction, type Step, type StepOf } from "../model/step.js";
import { hasHadPass } from "../plan/context.js";
import { cleanupForbidden } from "../plan/prune.js";
import { LEAST_SETTLE_MS } from "../plan/storage-steps.js";
import { Halt, type RunContext } from "./context.js";
import { writeInventory } from "./inventory.js";
import { mapFew } from "./pool.js";
import { applyResource, waitForCondition } from "./steps/apply-resource.js";
import type { UpgradeBackup } from "./steps/backup.js";
import { deleteResource, handBack, handOver, waitUntilGone, type Carried } from "./steps/hand-over.js";
import { passObjects } from "./steps/pass-objects.js";
import { deleteEmptyCrd, disown } from "./steps/prune.js";
import { waitForRollout } from "./steps/rollout.js";
import { trimStoredVersions, verifyReadable } from "./steps/stored-versions.js";
import { waitForWebhook } from "./steps/webhook.js";
import { changesSpec, waitUntilServed, writeCrd } from "./steps/write-crd.js";

/** How often a step may come up again in one run. Any other comes once. */
const TURNS: Partial<Record<Step["action"], number>> = { rewrite: 3, migrate: 3, "record-resources": 3 };
const CRD_TURNS = 10;

/** Carries out steps, and remembers which of them this run has done. */
export class Executor {
  readonly done: ReportedStep[] = [];
  /** The keys of the steps that are not to be planned again. */
  readonly spent = new Set<string>();
  /** Whether objects may have changed, or much time passed, since this was last reset. */
  disturbed = false;
  private readonly turns = new Map<string, number>();
  /** The record has when a switch was sent. This counts from when it was answered. */
  private readonly settledAt = new Map<string | undefined, number>();
  private lastSpecChange = 0;
  private readonly written = new WeakSet<Step>();
  /** The CRDs whose objects this run has stopped writing. */
  private readonly gaveUp = new Set<string | undefined>();
  private readonly deleted: Carried[] = [];

  constructor(
    private readonly context: RunContext,
    private readonly self: Self,
    private readonly backup: UpgradeBackup,
  ) {}

  /** Throws Outdated when the cluster has moved on, so that the caller plans again. */
  async runStage(steps: readonly Step[]): Promise<void> {
    for (const step of steps.filter(({ action }) => action === "backup")) await this.run(step);
    const crdSteps = steps.filter((step) => "write" in step);
    try {
      await mapFew(crdSteps, (step) => this.writeCrd(step), 4);
    } finally {
      // In the order of the plan, whichever write ended first.
      this.done.push(...crdSteps.filter((step) => this.written.has(step)).map(reported));
    }
    await waitUntilServed(
      this.context,
      crdSteps.map(({ write }) => write),
    );
    for (const step of steps) if (step.action !== "backup" && !("write" in step)) await this.run(step);
    await waitUntilGone(this.context, this.deleted.splice(0));
  }

  private async writeCrd(step: StepOf<CrdAction>): Promise<void> {
    const { cluster, settings } = this.context;
    const { action, write } = step;
    if (this.count(step) > CRD_TURNS) throw keepsChanging(write.name);
    const { storage } = write.record;
    // The plan may be minutes old, after a large backup.
    const since = action === "switch-storage" &&
      storage && { ...storage, since: new Date(cluster.now()).toISOString() };
    await writeCrd(cluster, since ? { ...write, record: { ...write.record, storage: since } } : write);
    if (since) this.settledAt.set(write.name, Date.now() + Math.max(settings.settleMs, LEAST_SETTLE_MS));
    if (changesSpec(write)) this.lastSpecChange = Date.now();
    this.written.add(step);
  }

  private async run(step: Step): Promise<void> {
    const key = stepKey(step);
    const isOfRewrite = step.action === "settle" || step.action === "trim-stored-versions";
    if (isOfRewrite ? this.gaveUp.has(step.crd) : this.spent.has(key)) return;
    const turn = this.count(step);
    if (turn > CRD_TURNS) throw keepsChanging(step.crd);
    const result = await this.perform(step);
    if (!isOfRewrite && turn >= (TURNS[step.action] ?? 1)) this.spent.add(key);
    if (result !== false) this.done.push({ ...reported(step), ...result });
  }

  private count(step: Step): number {
    const turn = (this.turns.get(stepKey(step)) ?? 0) + 1;
    this.turns.set(stepKey(step), turn);
    return turn;
  }

  /** False if there turned out to be nothing to do; otherwise, anything to add to the step's report. */
  private async perform(step: Step): Promise<Partial<ReportedStep> | false | void> {
    const { context } = this;
    if (step.action === "wait-rollout") {
      const { waited } = await waitForRollout(context, this.self);
      this.disturbed ||= waited;
      return;
    }
    this.disturbed ||= step.action !== "backup" || step.scope.searches.length > 0;
    switch (step.action) {
      case "backup": {
        const index = await this.backup.take(step.scope);
        if (index === undefined) return false;
        const contents = `${counted(index.crds.length, "CRD")} and ${counted(index.objects, "object")}`;
        return { backup: index.id, description: `back up ${contents}, as ${index.id}` };
      }
      case "wait-webhook":
        return waitForWebhook(context, step);
      case "settle":
        return this.settle(step);
      case "copy":
      case "migrate":
      case "rewrite":
        return this.pass(step);
      case "trim-stored-versions":
        return trimStoredVersions(context.cluster, step.live);
      case "verify":
        return verifyReadable(context, step.crd ?? "", step.before, step.after);
      case "prune":
        return this.cleanUp(step.live.metadata.name, () => deleteEmptyCrd(context, step.live));
      case "disown":
        return this.cleanUp(step.name, () => disown(context, step.name));
      case "record-resources":
        return writeInventory(context.cluster, this.self, step.references);
      case "hand-over":
        return handOver(context, step);
      case "hand-back":
        return handBack(context, step);
      case "delete-resource":
        return (await deleteResource(context, step)) && void this.deleted.push(step);
      case "apply-resource":
        return applyResource(context, step, this.backup);
      case "wait-condition":
        return waitForCondition(context, step);
      default:
        return this.writeCrd(step);
    }
  }

  private async settle({ crd, until }: StepOf<"settle">): Promise<false | void> {
    const { cluster, deadline, progress } = this.context;
    const end = Math.max(until - cluster.now() + Date.now(), this.settledAt.get(crd) ?? 0);
    if (end > deadline) return this.giveUp(crd);
    const wait = end - Date.now();
    if (wait < 50) return cluster.sleep(Math.max(0, wait)).then(() => false);
    if (wait > 3_000) progress.say(`waiting ${Math.round(wait / 1_000)} s for writes begun before the storage switch`);
    await cluster.sleep(wait);
  }

  private async pass({
    action,
    crd,
    pass,
  }: StepOf<"copy" | "migrate" | "rewrite">): Promise<Partial<ReportedStep> | false | void> {
    // Under the schema from before the bridge, even an empty patch can destroy a field.
    const start = Math.max(this.lastSpecChange + LEAST_SETTLE_MS, this.settledAt.get(crd) ?? 0);
    await this.context.cluster.sleep(Math.max(0, start - Date.now()));
    const { isComplete, failures } = await passObjects(this.context, pass, this.backup);
    if (isComplete && action !== "copy") this.spent.add(hasHadPass(crd));
    if (isComplete) return;
    if (action === "copy") {
      const message = "not every object has its copy, so the new operator would miss fields";
      throw new Halt("failed", [...failures, { code: "migration-unfinished", severity: "error", crd, message }]);
    }
    this.context.findings.push(...failures);
    this.giveUp(crd);
    return { isComplete, description: "write some of its objects" };
  }

  private giveUp(crd: string | undefined): false {
    for (const action of ["rewrite", "migrate"] as const) this.spent.add(stepKey({ action, crd }));
    this.gaveUp.add(crd);
    return false;
  }

  private async cleanUp(crd: string, work: () => Promise<void>): Promise<false | void> {
    try {
      await work();
    } catch (error) {
      if (!isApiError(error, 403)) throw error;
      this.context.findings.push(cleanupForbidden(crd));
      return false;
    }
  }
}

function keepsChanging(crd: string | undefined): Halt {
  const remedy = "Stop whatever else writes this CRD, and run this again.";
  return new Halt("failed", [
    { code: "competing-writer", severity: "error", crd, message: "keeps changing under this run", remedy },
  ]);
}
