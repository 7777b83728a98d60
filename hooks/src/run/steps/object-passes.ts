import { hasError, type Finding } from "../../model/finding.js";
import { copyInPostRemedy, storageStranded } from "../../model/refusals.js";
import type { ReportedStep } from "../../model/report.js";
import { LEAST_SETTLE_MS } from "../../model/settings.js";
import { stepKey } from "../../model/step.js";
import type { ObjectPass, StepOf } from "../../plan/step.js";
import type { RunBackup } from "../backup/run-backup.js";
import { Halt, type RunContext } from "../context.js";
import type { EarlyRewrites } from "./early-rewrites.js";
import { noteIntent, passObjects, rewriteEarly } from "./pass-objects.js";

/** False if there turned out to be nothing to do; otherwise, anything to add to the step's report. */
export type Outcome = Partial<ReportedStep> | false | void;

/** The passes of one run, and the waits that each must keep. Times are by this machine's clock. */
export class ObjectPasses {
  /** The CRDs whose objects this run has stopped writing. */
  readonly gaveUp = new Set<string | undefined>();
  /** The record has when a switch was sent. This counts from when it was answered. */
  private readonly settledAt = new Map<string | undefined, number>();
  private readonly early = new Map<string | undefined, EarlyRewrites>();
  private lastSpecChange = 0;

  constructor(
    private readonly context: RunContext,
    private readonly backup: RunBackup,
  ) {}

  noteSpecChange(crd: string, switchesStorage: boolean): void {
    this.lastSpecChange = Date.now();
    if (switchesStorage)
      this.settledAt.set(crd, Date.now() + Math.max(this.context.settings.settleMs, LEAST_SETTLE_MS));
  }

  /** Uses the wait for rewriting. The pass that follows sits out what is left of it. */
  async settle({ crd, pass }: StepOf<"settle">): Promise<Outcome> {
    const { cluster, deadline } = this.context;
    const end = Math.max((pass.rewrite?.settled ?? 0) - cluster.now() + Date.now(), this.settledAt.get(crd) ?? 0);
    if (end > deadline && pass.leaves) throw stranded(pass, [], "the time-out is shorter than --settle");
    if (end > deadline) return noteIntent(this.context, pass).then(() => this.giveUp(crd));
    this.settledAt.set(crd, end);
    if (end - Date.now() < 50) return false;
    await this.untilSchemaSwapped();
    if (pass.mode && pass.mode !== "copy") await noteIntent(this.context, pass);
    if (end - Date.now() > LEAST_SETTLE_MS / 2)
      this.early.set(crd, await rewriteEarly(this.context, pass, this.backup, end));
  }

  async run({ action, crd, pass }: StepOf<"copy" | "migrate" | "rewrite" | "pin-defaults" | "tidy">): Promise<Outcome> {
    const { cluster, progress, findings } = this.context;
    await this.untilSchemaSwapped();
    const wait = (this.settledAt.get(crd) ?? 0) - Date.now();
    if (wait > 3_000) progress.say(`waiting ${Math.round(wait / 1_000)} s for writes begun before the storage switch`);
    await cluster.sleep(Math.max(0, wait));
    const rewritten = this.early.get(crd);
    this.early.delete(crd);
    if (pass.mode && pass.mode !== "copy") await noteIntent(this.context, pass);
    const { isComplete, failures } = await passObjects(this.context, pass, this.backup, rewritten);
    if (isComplete && pass.pins && action !== "pin-defaults") this.context.history.pinned.add(pass.upgrade.name);
    if (isComplete) return;
    if (pass.mayFail && !hasError(failures)) return void findings.push(...failures);
    if (pass.leaves)
      throw stranded(pass, failures, failures.length > 0 ? "some can't be written" : "the time-out came first");
    if (action === "copy" || action === "pin-defaults") {
      const isRefused = failures.some(
        ({ code, message }) => code !== "object-not-written" || message.includes("denied"),
      );
      throw new Halt(isRefused ? "refused" : "failed", copyUnfinished(pass.upgrade.name, failures));
    }
    if (hasError(failures)) throw new Halt("failed", failures);
    findings.push(...failures);
    this.giveUp(crd);
    return { isComplete, description: "write some of its objects" };
  }

  /** Under the schema from before the bridge, even an empty patch can destroy a field. */
  private untilSchemaSwapped(): Promise<void> {
    return this.context.cluster.sleep(Math.max(0, this.lastSpecChange + LEAST_SETTLE_MS - Date.now()));
  }

  private giveUp(crd: string | undefined): false {
    for (const action of ["rewrite", "migrate"]) this.context.history.tried.add(stepKey({ action, crd }));
    this.gaveUp.add(crd);
    return false;
  }
}

function stranded({ upgrade, rewrite }: ObjectPass, failures: Finding[], reason: string): Halt {
  return new Halt("failed", [...failures, storageStranded(upgrade.name, rewrite?.version ?? "", reason)]);
}

export function copyUnfinished(crd: string, failures: Finding[]): Finding[] {
  const message = "not every object has its copy, so the new operator would miss fields";
  const remedy = failures.length > 0 ? copyInPostRemedy(crd) : undefined;
  return [...failures, { code: "migration-unfinished", severity: "error", crd, message, remedy }];
}
