import type { Command } from "commander";
import { defineCommand, runCommand } from "./command.js";
import { withUpgrade, withUpgradeFlags, type UpgradeOptions } from "./upgrade.js";

export function addPlan(program: Command): void {
  const description = "show what upgrade would do, and whether it would be refused; nothing is written";
  const example = "crdlift plan --crds ./chart --release gpu --namespace gpu-system";
  withUpgradeFlags(defineCommand(program, "plan", description, example)).action((options: UpgradeOptions) =>
    runCommand(options, () => withUpgrade(options, (upgrade) => upgrade.preview())),
  );
}
