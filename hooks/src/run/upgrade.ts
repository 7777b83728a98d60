import { counted, hasError, type Finding } from "../model/finding.js";
import type { Release } from "../model/release.js";
import type { Report } from "../model/report.js";
import { reported, writes, type Plan } from "../model/step.js";
import { planUpgrade } from "../plan/plan.js";
import { Halt, Outdated, type RunContext } from "./context.js";
import { Executor } from "./execute.js";
import { withLock } from "./lock.js";
import { Observer } from "./observe/observer.js";
import type { Lookup } from "./observe/resources.js";
import { failureReport, Ledger, withWarnings } from "./outcome.js";
import { preflight } from "./preflight.js";
import { UpgradeBackup } from "./steps/backup.js";

/** `plan` and `upgrade`: look, plan, check; then do one stage, look again, and so on until nothing is left. */
export class Upgrade {
  private readonly observer: Observer;
  private readonly backup: UpgradeBackup;
  private readonly executor: Executor;
  private readonly ledger = new Ledger();

  constructor(
    private readonly context: RunContext,
    private readonly lookup: Lookup,
    private readonly release: Release,
  ) {
    this.observer = new Observer(context, lookup, release);
    this.backup = new UpgradeBackup(context, release);
    this.executor = new Executor(context, lookup.owners.self, this.backup);
  }

  /** What `run` would do, and whether it would be refused. Nothing is written. */
  async preview(): Promise<Report> {
    let plan: Plan | undefined;
    try {
      plan = await this.plan();
      await this.check(plan);
    } catch (error) {
      return { ...failureReport(error, [], this.findings()), steps: plan?.steps.map(reported) ?? [] };
    }
    if (!plan.steps.some(writes)) return this.report();
    const summary = withWarnings(`${counted(plan.steps.length, "step")} planned`, this.findings());
    return {
      status: "planned",
      steps: plan.steps.map(reported),
      findings: this.findings(),
      summary: `${summary} Nothing was changed.`,
    };
  }

  async run(): Promise<Report> {
    try {
      const plan = await this.plan();
      await this.check(plan);
      // Rule 7: a run with nothing to write takes no lock.
      if (!plan.steps.some(writes)) await this.executor.runStage(plan.steps);
      else await withLock(this.context, async (waited) => this.converge(await this.confirmed(plan, waited)));
      return this.report();
    } catch (error) {
      return failureReport(error, this.executor.done, this.findings());
    }
  }

  private async converge(first: Plan): Promise<void> {
    for (let plan = first; plan.steps.length > 0; plan = await this.replan()) {
      const stage = plan.steps.filter((step) => step.stage === plan.steps[0]?.stage);
      try {
        await this.executor.runStage(stage);
      } catch (error) {
        if (error instanceof Outdated) continue;
        throw error;
      }
      // Work on objects and resources is judged by another look. Other steps that were the last are the end.
      if (stage.length === plan.steps.length && ["prepare", "rollout", "finish"].includes(stage[0]?.stage ?? ""))
        return;
    }
  }

  /** Another run may have done the work between the plan and the lock. */
  private async confirmed(plan: Plan, waited: boolean): Promise<Plan> {
    if (!waited && (await this.lookup.crds.isCurrent())) return plan;
    this.observer.forgetObjects();
    const again = await this.replan();
    await this.check(again);
    return again;
  }

  private async replan(): Promise<Plan> {
    if (this.executor.disturbed) this.observer.forgetObjects();
    this.executor.disturbed = false;
    await this.lookup.crds.refresh();
    const plan = await this.plan();
    if (hasError(plan.findings)) throw new Halt("refused", []);
    return plan;
  }

  private async plan(): Promise<Plan> {
    const { spent } = this.executor;
    const observed = await this.observer.observe(spent);
    const plan = planUpgrade(this.release, { observed, settings: this.context.settings, spent });
    this.ledger.add(plan.findings);
    return plan;
  }

  private async check(plan: Plan): Promise<void> {
    const refusals = hasError(plan.findings) ? [] : await preflight(this.context, plan, this.backup);
    if (hasError([...plan.findings, ...refusals])) throw new Halt("refused", refusals);
  }

  private findings(): Finding[] {
    return [...this.ledger.findings(), ...this.context.findings];
  }

  private report(): Report {
    const steps = this.executor.done;
    const findings = this.findings();
    if (!steps.some(writes))
      return { status: "unchanged", steps: [], findings, summary: withWarnings("Nothing to do", findings) };
    return {
      status: "done",
      steps,
      findings,
      summary: withWarnings(`Done: ${counted(steps.length, "step")}`, findings),
    };
  }
}
