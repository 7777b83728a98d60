import { Command } from "commander";
import { startLab, stopLab } from "./lab.js";
import { isTool, toolFolder, toolPath } from "./tools.js";

const program = new Command("lab").description("A real Kubernetes control plane on loopback, with no containers.");

program
  .command("up <dir>")
  .description("start an empty cluster, and print its kubeconfig's path")
  .option("--api-only", "start only etcd and the API server")
  .action(async (dir: string, { apiOnly }: { apiOnly?: boolean }) => {
    const lab = await startLab(dir, { apiOnly, detach: true });
    console.error(`lab: serving at ${lab.server}, with logs in ${lab.dir}/logs`);
    console.log(lab.kubeconfig);
  });

program.command("down <dir>").description("stop it").action(stopLab);

program
  .command("tools")
  .description("install every program that the tests use, and print a folder for PATH")
  .action(async () => console.log(await toolFolder()));

program
  .command("which <tool>")
  .description("install one program, such as helm4 or node24, and print its path")
  .action(async (tool: string) => {
    if (!isTool(tool)) throw new Error(`no program is named ${tool}`);
    console.log(await toolPath(tool));
  });

await program.parseAsync().catch((error: unknown) => {
  console.error(`lab: ${error instanceof Error ? error.message : String(error)}`);
  process.exit(1);
});
