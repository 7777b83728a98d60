import type { Command } from "commander";
import { uninstall } from "../run/uninstall.js";
import { defineCommand, runCommand } from "./command.js";
import { withReleaseFlags, type ReleaseOptions } from "./flags.js";
import { withRunContext } from "./run-context.js";

interface UninstallOptions extends ReleaseOptions {
  deleteCrds?: boolean;
}

export function addUninstall(program: Command): void {
  const description = "delete the resources that a release carries, and keep its CRDs";
  const example = "crdlift uninstall --release gpu --namespace gpu-system --delete-crds";
  withReleaseFlags(defineCommand(program, "uninstall", description, example), "required")
    .option("--delete-crds", "also delete each of its CRDs that is empty and unshared")
    .action((options: UninstallOptions) =>
      runCommand(options, () => withRunContext(options, (context) => uninstall(context, options.deleteCrds === true))),
    );
}
