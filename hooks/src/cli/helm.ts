import { Argument, type Command } from "commander";
import { runPlugin, type Verb } from "../plugin/plugin.js";
import { Exit } from "../plugin/programs.js";
import { runCommand } from "./command.js";

const HELP = `
Helm's flags pass through. One of crdlift's is written --crdlift-NAME, such as --crdlift-allow.

Example:
  helm crdlift upgrade gpu-operator nvidia/gpu-operator --install -n gpu-operator --version v23.9.0`;

export function addHelm(program: Command): void {
  // Or the program would take Helm's --version for its own.
  const command = program.enablePositionalOptions().command("helm");
  command
    .description("the Helm plugin: run `helm upgrade` between crdlift's two phases, or plan it")
    .addArgument(new Argument("<verb>").choices(["upgrade", "plan"]))
    .argument("<args...>", "RELEASE CHART, and Helm's flags")
    .passThroughOptions()
    .addHelpText("after", HELP)
    .action(async (verb: Verb, args: string[]) => {
      if (args.includes("--help") || args.includes("-h")) command.help();
      try {
        await runPlugin(verb, args);
      } catch (error) {
        if (!(error instanceof Exit)) return runCommand({ output: "text" }, () => Promise.reject(error as Error));
        process.stderr.write(error.stderr);
        process.exitCode = error.code;
      }
    });
}
