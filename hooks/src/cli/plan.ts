import type { Command } from "commander";
import type { Report } from "../model/report.js";
import { Previews } from "../report/previews.js";
import { defineCommand, runCommand } from "./command.js";
import { withUpgrade, withUpgradeFlags, type UpgradeOptions } from "./upgrade.js";

export type PlanOptions = UpgradeOptions & { showAll?: boolean };

/** For one cluster, as a pod has. */
export function addPlan(program: Command): void {
  definePlan(program).action((options: PlanOptions) => runCommand(options, () => planOne(options)));
}

export function definePlan(program: Command): Command {
  const description = "show what upgrade would do, and whether it would be refused; nothing is written";
  const example = "crdlift plan --crds ./chart --release gpu --namespace gpu-system";
  return withUpgradeFlags(defineCommand(program, "plan", description, example))
    .option("--show-all", "show the before and after of every object that a migration changes")
    .option("--read-only", "send no dry run, so that get and list are enough; it says which checks that leaves");
}

export function planOne(options: PlanOptions): Promise<Report> {
  const previews = new Previews(options.showAll ?? false);
  return withUpgrade({ ...options, previews }, async (upgrade) => previews.addTo(await upgrade.preview()));
}
