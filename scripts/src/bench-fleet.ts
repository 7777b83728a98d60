/** The peak memory and the time of `status` and of a read-only `plan` over many contexts, which all name one lab. */
import { chmod, cp, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { inLab } from "./bench/bench.js";
import { repositoryRoot, type RunningLab } from "./lab/lab.js";
import { run } from "./lab/process.js";
import { toolPath } from "./lab/tools.js";

const CONTEXTS = Array.from({ length: 200 }, (_, i) => `cluster-${i}`);
const SETS_OF_VALUES = 5;
const PRINT_PEAK = `data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))`;
const program = join(repositoryRoot, "dist/crdlift.js");

const [installed, next] = process.argv.slice(2);
if (!installed || !next) throw new Error("give two folders of CRDs: those to install, and those to plan an upgrade to");

async function fleetKubeconfig(lab: RunningLab): Promise<string> {
  const one = parse(await readFile(lab.kubeconfig, "utf8")) as { clusters: [object]; users: [object] };
  const fleet = {
    clusters: CONTEXTS.map((name) => ({ ...one.clusters[0], name })),
    users: CONTEXTS.map((name) => ({ ...one.users[0], name })),
    contexts: CONTEXTS.map((name) => ({ name, context: { cluster: name, user: name } })),
  };
  await writeFile(join(lab.dir, "fleet"), stringify(fleet, { aliasDuplicateObjects: false }), { mode: 0o600 });
  return join(lab.dir, "fleet");
}

/** The CRDs are its templates, so that it has to be rendered. Each context has a file of values. */
async function chartFlags({ dir }: RunningLab, crds: string): Promise<string[]> {
  await cp(crds, join(dir, "chart/files"), { recursive: true });
  await mkdir(join(dir, "chart/templates"));
  await writeFile(join(dir, "chart/Chart.yaml"), stringify({ apiVersion: "v2", name: "bench", version: "2.0.0" }));
  const template =
    '# kind: CustomResourceDefinition\n{{ range $_, $crd := .Files.Glob "files/*" }}\n---\n{{ toString $crd }}\n{{ end }}';
  await writeFile(join(dir, "chart/templates/crds.yaml"), template);
  for (const [i, name] of CONTEXTS.entries()) await writeFile(join(dir, `${name}.yaml`), `set: ${i % SETS_OF_VALUES}`);
  return [`--crds=${dir}/chart`, `--values=${dir}/{context}.yaml`];
}

await inLab({ apiOnly: true }, async (lab) => {
  const env = { KUBECONFIG: await fleetKubeconfig(lab), HELM_BIN: join(lab.dir, "helm") };
  await writeFile(env.HELM_BIN, `#!/bin/sh\necho >>"$0.calls"\nexec "${await toolPath("helm3")}" "$@"\n`);
  await chmod(env.HELM_BIN, 0o755);
  const release = ["--release=bench", "--namespace=default"];
  await run(process.execPath, [
    program,
    "upgrade",
    `--crds=${installed}`,
    ...release,
    `--kubeconfig=${lab.kubeconfig}`,
  ]);
  const commands = { status: [`--crds=${next}`], plan: ["--read-only", ...(await chartFlags(lab, next))] };
  for (const [command, flags] of Object.entries(commands)) {
    await writeFile(`${env.HELM_BIN}.calls`, "");
    const started = Date.now();
    const args = [command, "--all-contexts", "--output=json", ...release, ...flags];
    const { stdout, stderr } = await run(process.execPath, ["--import", PRINT_PEAK, program, ...args], { env });
    const { summary } = JSON.parse(stdout) as { summary: string };
    const [seconds, mib] = [(Date.now() - started) / 1_000, Number(stderr) / 1_024].map(Math.round);
    const renders = (await readFile(`${env.HELM_BIN}.calls`)).length;
    console.log(`${command}: ${seconds} s, ${mib} MiB at most, ${renders} renders. ${summary}`);
  }
});
