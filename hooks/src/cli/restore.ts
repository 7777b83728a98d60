import type { Command } from "commander";
import { restore } from "../run/restore/restore.js";
import { defineCommand, runCommand } from "./command.js";
import { withReleaseFlags, type ReleaseOptions } from "./flags.js";
import { withRunContext } from "./run-context.js";

interface RestoreOptions extends ReleaseOptions {
  yes?: boolean;
}

export function addRestore(program: Command): void {
  const description = "bring back the values in a backup, by default the latest; it only previews unless given --yes";
  const example = "crdlift restore 20260301-101500-3fa2 --release gpu --namespace gpu-system --yes";
  withReleaseFlags(defineCommand(program, "restore [id]", description, example), "optional")
    .option("-y, --yes", "write, after a backup of what is overwritten")
    .action((id: string | undefined, options: RestoreOptions) =>
      runCommand(options, () => withRunContext(options, (context) => restore(context, id, options.yes === true))),
    );
}
