import { resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { startLab, stopLab, type LabOptions } from "./lab.js";
import { isTool, toolFolder, toolPath } from "./tools.js";

type Images = LabOptions["images"];

function addImage(pair: string, images: Images): Images {
  const [, image, folder] = /^([^=]+)=(.+)$/.exec(pair) ?? [];
  if (!image || !folder) throw new InvalidArgumentError("It takes IMAGE=FOLDER.");
  return { ...images, [image]: resolve(folder) };
}

const program = new Command("lab").description("A real Kubernetes control plane on loopback, with no containers.");

program
  .command("up <dir>")
  .description("start an empty cluster, and print its kubeconfig's path")
  .option("--api-only", "start only etcd and the API server")
  .addOption(new Option("--real-node", "run a kubelet and containerd, in an emulated machine").conflicts("apiOnly"))
  .addOption(new Option("--pod-network", "give each pod a network namespace").conflicts(["apiOnly", "realNode"]))
  .option("--image <image=folder>", "run this image's pods with that folder as their root; repeatable", addImage)
  .action(async (dir: string, { image: images, ...options }: LabOptions & { image?: Images }) => {
    const lab = await startLab(dir, { ...options, images, detach: true });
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
