import { Argument, type Command } from "commander";
import { Exit } from "../helm/programs.js";
import { runPlugin } from "../plugin/plugin.js";
import { postRender } from "../plugin/post-renderer.js";
import { runRollback } from "../plugin/rollback.js";
import { reportFailure } from "./command.js";

const HELP = `
Helm's flags pass through. One of crdlift's is written --crdlift-NAME, such as --crdlift-allow.

Example:
  helm crdlift upgrade gpu-operator nvidia/gpu-operator --install -n gpu-operator --version v23.9.0
  helm crdlift rollback gpu-operator 3 -n gpu-operator`;

const VERBS = {
  upgrade: (args: string[]) => runPlugin("upgrade", args),
  plan: (args: string[]) => runPlugin("plan", args),
  rollback: runRollback,
  // Helm calls back with this one.
  "post-render": ([task = ""]: string[]) => postRender(task),
};

export function addHelm(program: Command): void {
  // Or the program would take Helm's --version for its own.
  const command = program.enablePositionalOptions().command("helm");
  command
    .description(
      "the Helm plugin: run `helm upgrade` or `helm rollback` between crdlift's two phases, or plan an upgrade",
    )
    .addArgument(new Argument("<verb>").choices(Object.keys(VERBS)))
    .argument("<args...>", "RELEASE CHART, or RELEASE [REVISION], and Helm's flags")
    .passThroughOptions()
    .addHelpText("after", HELP)
    .action(async (verb: keyof typeof VERBS, args: string[]) => {
      if (args.includes("--help") || args.includes("-h")) command.help();
      try {
        await VERBS[verb](args);
      } catch (error) {
        if (!(error instanceof Exit)) return reportFailure({ output: "text" }, error);
        process.stderr.write(error.stderr);
        process.exitCode = error.code;
      }
    });
}
