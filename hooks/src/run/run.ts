import type { AdmissionController } from "../model/admission.js";
import { counted, hasError, type Finding } from "../model/finding.js";
import { gated } from "../model/fail-on.js";
import type { Report } from "../model/report.js";
import { reported, writes, type Wave } from "../model/step.js";
import type { Plan } from "../plan/step.js";
import { Halt, Outdated, type RunContext } from "./context.js";
import { recordEvents } from "./events.js";
import { Executor, type Equipment } from "./execute.js";
import { withLock } from "./lock.js";
import { namespaceState } from "./observe/owners.js";
import { distinct, failureReport, Ledger, untouched, withWarnings } from "./outcome.js";
import { preflight } from "./preflight.js";

/** What sets one command apart: how it looks at the cluster and plans. */
export interface Operation extends Equipment {
  name: "upgrade" | "migrate" | "restore" | "uninstall";
  /** Observes, as of the last refresh, and plans. */
  plan(): Promise<Plan>;
  /** False if a CRD has changed since the last plan. Objects are read again only if they may have been `disturbed`. */
  refresh(disturbed: boolean): Promise<boolean>;
  admission(): Promise<AdmissionController[]>;
  /** Once nothing is left to do. Throws a Halt unless what was promised works. */
  check?(): Promise<void>;
}

/** A plan that ends with one of these waves needs no further look. Work on objects and resources is judged by one. */
const LAST_WAVES: Wave[] = ["prepare", "webhook", "rollout", "finish"];

/** Look, plan, check; then do one wave, look again, and so on until nothing is left. */
export class Run {
  private readonly executor: Executor;
  private readonly ledger = new Ledger();
  private hasNamespace?: boolean;

  constructor(
    private readonly context: RunContext,
    private readonly operation: Operation,
  ) {
    this.executor = new Executor(context, operation);
  }

  /** What `run` would do, and whether it would be refused. Nothing is written. */
  async preview(): Promise<Report> {
    const { hasPhases } = this.operation;
    let steps: Report["steps"] = [];
    try {
      await this.checkedPlan(true, (plan) => (steps = plan.steps.map((step) => reported(step, hasPhases))));
    } catch (error) {
      return { ...failureReport(error, [], this.findings()), steps };
    }
    if (!steps.some(writes)) return this.report();
    const summary = withWarnings(`${counted(steps.length, "step")} planned`, this.findings());
    return { status: "planned", steps, findings: this.findings(), summary: `${summary} ${untouched(undefined)}` };
  }

  async run(): Promise<Report> {
    const { context, executor } = this;
    let report: Report;
    try {
      const plan = await this.checkedPlan(false);
      // Rule 7: a run with nothing to write takes no lock. With its namespace gone, a release has no other run to fear.
      if (!plan.steps.some(writes)) await executor.runWave(plan.steps);
      else if (!this.hasNamespace) await this.converge(plan);
      else await withLock(context, async (waited) => this.converge(await this.confirmed(plan, waited)));
      await this.operation.check?.();
      // Whatever runs next may write objects at once.
      await context.cluster.sleep(context.cluster.swaps.msLeft());
      report = hasError(context.findings)
        ? failureReport(new Halt("failed", []), executor.done, this.findings())
        : this.report();
    } catch (error) {
      report = failureReport(error, executor.done, this.findings(), context.settings.phase);
    }
    await recordEvents(context, this.operation.name, report, executor.uids);
    return report;
  }

  private async converge(first: Plan): Promise<void> {
    for (let plan = first; plan.steps[0] !== undefined; plan = await this.replan()) {
      const { wave } = plan.steps[0];
      const steps = plan.steps.filter((step) => step.wave === wave);
      try {
        await this.executor.runWave(steps);
      } catch (error) {
        if (!(error instanceof Outdated)) throw error;
        this.executor.disturbed = true;
        continue;
      }
      const leadsOn = steps.some((step) => step.leadsOn);
      if (steps.length === plan.steps.length && LAST_WAVES.includes(wave) && !leadsOn) return;
    }
  }

  /** Another run may have done the work between the plan and the lock. */
  private async confirmed(plan: Plan, waited: boolean): Promise<Plan> {
    if (!waited && (await this.operation.refresh(false))) return plan;
    await this.operation.refresh(true);
    return this.checkedPlan(false);
  }

  private async replan(): Promise<Plan> {
    const { disturbed } = this.executor;
    this.executor.disturbed = false;
    await this.operation.refresh(disturbed);
    const plan = await this.operation.plan();
    this.ledger.add(plan.findings);
    if (hasError(plan.findings)) throw new Halt("refused", []);
    return plan;
  }

  /** Plans again for as long as the server's dry runs teach the planner something. */
  private async checkedPlan(isPreview: boolean, onPlan?: (plan: Plan) => void): Promise<Plan> {
    const { context, operation } = this;
    for (;;) {
      const plan = await operation.plan();
      onPlan?.(plan);
      let found: Finding[] = [];
      try {
        if (!hasError(gated(plan.findings, context.settings)) && plan.steps.some(writes)) {
          const [state, admission] = await Promise.all([
            namespaceState(context.cluster, context.settings.me.namespace),
            operation.admission(),
          ]);
          this.hasNamespace = state === "there";
          const options = {
            backup: operation.backup,
            admission,
            isPreview,
            isUninstall: operation.name === "uninstall",
          };
          found = await preflight(context, plan, { ...options, hasNamespace: this.hasNamespace });
        }
      } catch (error) {
        if (error instanceof Outdated) continue;
        this.ledger.add(plan.findings);
        throw error;
      }
      this.ledger.add([...plan.findings, ...found]);
      if (hasError(gated([...plan.findings, ...found], context.settings))) throw new Halt("refused", []);
      return plan;
    }
  }

  private findings(): Finding[] {
    return gated(distinct([...this.ledger.findings(), ...this.context.findings]), this.context.settings);
  }

  private report(): Report {
    const steps = this.executor.done;
    const findings = this.findings();
    // What turned up once writing had begun stops nothing halfway, but still fails the gate.
    if (hasError(findings))
      return {
        status: "refused",
        steps,
        findings,
        summary: `Done: ${counted(steps.length, "step")}, but --fail-on is met.`,
      };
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
