import { isApiError } from "../cluster/errors.js";
import type { Crd } from "../model/crd.js";
import { counted } from "../model/finding.js";
import { cleanupForbidden } from "../model/refusals.js";
import type { ReportedStep } from "../model/report.js";
import { reported, stepKey } from "../model/step.js";
import type { CarriedObject, CrdWork, Step, StepOf } from "../plan/step.js";
import type { RunBackup } from "./backup/run-backup.js";
import { Halt, type RunContext } from "./context.js";
import { writeInventory } from "./inventory.js";
import { Pool } from "./pool.js";
import { applyResource, waitForCondition } from "./steps/apply-resource.js";
import { deleteResource, handBack, handOver, waitUntilGone } from "./steps/hand-over.js";
import { ObjectPasses, type Outcome } from "./steps/object-passes.js";
import { deleteEmptyCrd, disown } from "./steps/prune.js";
import { restoreObjects } from "./steps/restore-objects.js";
import { waitForRollout } from "./steps/rollout.js";
import { markStoredVersions, trimStoredVersions, verifyReadable } from "./steps/stored-versions.js";
import { waitForWebhooks } from "./steps/webhook.js";
import { changesSpec, waitUntilServed, writeCrd } from "./steps/write-crd.js";

/** How often a step may come up again in one run. Any other comes once. */
const TURNS: Partial<Record<Step["action"], number>> = { rewrite: 3, migrate: 3, verify: 2, "record-resources": 3 };
const CRD_TURNS = 10;
const CRD_WRITES_AT_ONCE = 4;
/** A healthy server takes seconds over a large CRD. */
const SLOW_CRD_WRITE_MS = 10_000;

type CrdStep = Extract<Step, CrdWork>;
/** One that is done by itself, and not together with the others of its kind. */
type LoneStep = Exclude<Step, CrdStep | StepOf<"restore-object" | "wait-webhook">>;

/** What the steps of one command need, beside the plan. */
export interface Equipment {
  backup: RunBackup;
  /** Whether its steps belong to `pre` and `post`. */
  hasPhases: boolean;
  /** Hears of each CRD as it was stored, so that it needn't be read again. */
  onWritten?(crd: Crd): void;
}

/** Sends what a plan holds and checks the replies. It decides nothing: what it learns goes into the run's history. */
export class Executor {
  readonly done: ReportedStep[] = [];
  /** Of the CRDs that have been written, by name. */
  readonly uids = new Map<string, string | undefined>();
  /** Whether objects may have changed, or much time passed, since this was last reset. */
  disturbed = false;
  private readonly turns = new Map<string, number>();
  private readonly passes: ObjectPasses;
  private readonly deleted: CarriedObject[] = [];

  constructor(
    private readonly context: RunContext,
    private readonly equipment: Equipment,
  ) {
    this.passes = new ObjectPasses(context, equipment.backup);
  }

  /** Throws Outdated when the cluster has moved on, so that the caller plans again. */
  async runWave(steps: readonly Step[]): Promise<void> {
    for (const step of steps) if (step.action === "backup") await this.run(step);
    await this.writeCrds(steps.filter((step) => "write" in step));
    const restoring = steps.filter((step) => step.action === "restore-object");
    if (restoring.length > 0) await this.restore(restoring);
    await this.waitForWebhooks(steps.filter((step) => step.action === "wait-webhook"));
    for (const step of steps) {
      if (step.action === "backup" || step.action === "restore-object" || step.action === "wait-webhook") continue;
      if (!("write" in step)) await this.run(step);
    }
    await waitUntilGone(this.context, this.deleted.splice(0));
  }

  private async writeCrds(steps: CrdStep[]): Promise<void> {
    const written = new Set<Step>();
    const pool = new Pool(this.context.cluster, CRD_WRITES_AT_ONCE, SLOW_CRD_WRITE_MS);
    try {
      for (const step of steps) await pool.add(() => this.writeCrd(step).then(() => void written.add(step)));
      await pool.drain();
    } finally {
      // In the order of the plan, whichever write ended first.
      for (const step of steps) if (written.has(step)) this.report(step);
    }
    await waitUntilServed(
      this.context,
      steps.map(({ write }) => write),
    );
  }

  private async writeCrd(step: CrdStep): Promise<void> {
    const { action, write } = step;
    this.count(step);
    const { storage } = write.record;
    // The plan may be minutes old, after a large backup.
    const now = new Date(this.context.cluster.now()).toISOString();
    const since = action === "switch-storage" && storage && { ...storage, since: now };
    const stored = await writeCrd(
      this.context,
      since ? { ...write, record: { ...write.record, storage: since } } : write,
    );
    this.equipment.onWritten?.(stored);
    this.uids.set(write.name, stored.metadata.uid);
    // The look that follows is the last.
    if (action === "seal") this.disturbed = true;
    if (changesSpec(write)) this.passes.noteSpecChange(write.name, action === "switch-storage");
  }

  private async restore(steps: StepOf<"restore-object">[]): Promise<void> {
    const { context } = this;
    const left = await restoreObjects(
      context,
      steps.flatMap(({ objects }) => objects),
    );
    context.history.tried.add(stepKey({ action: "restore-object" }));
    for (const step of steps) if (step.objects.every((object) => !left.has(object))) this.report(step);
    if (left.size === 0) return;
    if (Date.now() < context.deadline) throw new Halt("refused", []);
    const message = `the time-out came with ${counted(left.size, "object")} left to restore`;
    throw new Halt("failed", [
      { code: "stopped", severity: "error", message, remedy: "Run this again: it goes on from here." },
    ]);
  }

  private async waitForWebhooks(steps: StepOf<"wait-webhook">[]): Promise<void> {
    if (steps.length === 0) return;
    await waitForWebhooks(this.context, steps);
    this.disturbed = true;
    for (const step of steps) {
      this.context.history.tried.add(stepKey(step));
      this.report(step);
    }
  }

  private async run(step: LoneStep): Promise<void> {
    const { tried } = this.context.history;
    const isOfRewrite = step.action === "settle" || step.action === "trim-stored-versions";
    if (isOfRewrite ? this.passes.gaveUp.has(step.crd) : tried.has(stepKey(step))) return;
    const turn = this.count(step);
    if (step.action !== "wait-rollout") this.disturbed ||= step.action !== "backup" || step.scope.searches.length > 0;
    const outcome = await this.perform(step);
    if (!isOfRewrite && turn >= (TURNS[step.action] ?? 1)) tried.add(stepKey(step));
    if (outcome !== false) this.report(step, outcome ?? {});
  }

  private report(step: Step, more: Partial<ReportedStep> = {}): void {
    this.done.push({ ...reported(step, this.equipment.hasPhases), ...more });
  }

  private count(step: Step): number {
    const turn = (this.turns.get(stepKey(step)) ?? 0) + 1;
    this.turns.set(stepKey(step), turn);
    if (turn <= CRD_TURNS) return turn;
    const remedy = "Stop whatever else writes this CRD, and run this again.";
    const message = "keeps changing under this run";
    throw new Halt("failed", [{ code: "competing-writer", severity: "error", crd: step.crd, message, remedy }]);
  }

  private async perform(step: LoneStep): Promise<Outcome> {
    const { context } = this;
    const { crd = "" } = step;
    switch (step.action) {
      case "backup": {
        const index = await this.equipment.backup.take(step.scope);
        if (index === undefined) return false;
        const contents = `${counted(index.crds.length, "CRD")} and ${counted(index.objects, "object")}`;
        return { backup: index.id, description: `back up ${contents}, as ${index.id}` };
      }
      case "wait-rollout":
        if ((await waitForRollout(context, step)).waited) this.disturbed = true;
        return;
      case "settle":
        return this.passes.settle(step);
      case "copy":
      case "migrate":
      case "rewrite":
      case "pin-defaults":
      case "tidy":
        return this.passes.run(step);
      case "trim-stored-versions":
        return trimStoredVersions(context.cluster, step.live);
      case "mark-stored-versions":
        return markStoredVersions(context.cluster, crd, step.versions);
      case "verify":
        return (await verifyReadable(context, crd, step.before, step.after)) ? undefined : false;
      case "prune":
        return this.cleanUp(crd, () => deleteEmptyCrd(context, step.live));
      case "disown":
        return this.cleanUp(crd, () => disown(context, crd));
      case "record-resources":
        return writeInventory(context.cluster, context.settings.me, step.references);
      case "hand-over":
        return handOver(context, step);
      case "hand-back":
        return handBack(context, step);
      case "delete-resource":
        if (!(await deleteResource(context, step))) return false;
        this.deleted.push(step);
        return;
      case "apply-resource":
        return applyResource(context, step, this.equipment.backup);
      case "wait-condition":
        return waitForCondition(context, step);
    }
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
