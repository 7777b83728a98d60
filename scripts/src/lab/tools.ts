import { existsSync } from "node:fs";
import { mkdir, readlink, rename, rm, symlink, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isRunning, run } from "./process.js";

export const KUBERNETES = process.env.CRDLIFT_LAB_KUBERNETES ?? "1.34.3";

/** Each tool's conda-forge package, and its name inside that package where the two differ. */
const TOOLS = {
  etcd: { spec: "etcd=3.4.16" },
  "kube-apiserver": { spec: `kubernetes-server=${KUBERNETES}` },
  "kube-controller-manager": { spec: `kubernetes-server=${KUBERNETES}` },
  "kube-scheduler": { spec: `kubernetes-server=${KUBERNETES}` },
  kubectl: { spec: `kubernetes-client=${KUBERNETES}` },
  helm: { spec: "kubernetes-helm=3.19.0" },
  helm3: { spec: "kubernetes-helm=3.19.0", program: "helm" },
  helm4: { spec: "kubernetes-helm=4.2.0", program: "helm" },
  "helm3.14": { spec: "kubernetes-helm=3.14.4", program: "helm" },
  helmfile: { spec: "helmfile=1.5.2" },
  kustomize: { spec: "kustomize=5.8.1" },
  tofu: { spec: "opentofu=1.11.5" },
  "terraform-provider-helm": { spec: "terraform-provider-helm=3.1.2" },
  ct: { spec: "chart-testing=3.14.0" },
  "helm-docs": { spec: "helm-docs=1.14.2" },
  argocd3: { spec: "argocd-cli=3.4.3", program: "argocd" },
  "argocd3.3": { spec: "argocd-cli=3.3.2", program: "argocd" },
  argocd2: { spec: "argocd-cli=2.12.3", program: "argocd" },
  "redis-server": { spec: "redis-server=7.2.11" },
  jq: { spec: "jq=1.8.2" },
  node24: { spec: "nodejs=24.16.0", program: "node" },
} satisfies Record<string, { spec: string; program?: string }>;

export type Tool = keyof typeof TOOLS;

/** Only the full run, and the runs for other versions, need these. */
const OPTIONAL: Tool[] = [
  "argocd2",
  "argocd3.3",
  "node24",
  "helm3.14",
  "helmfile",
  "kustomize",
  "tofu",
  "terraform-provider-helm",
];

export const isTool = (name: string): name is Tool => Object.hasOwn(TOOLS, name);
const USUAL = Object.keys(TOOLS)
  .filter(isTool)
  .filter((tool) => !OPTIONAL.includes(tool));

const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "crdlift-lab");

/** The path of a tool, which is installed on first use. */
export async function toolPath(tool: Tool): Promise<string> {
  const { spec, program = tool }: { spec: string; program?: string } = TOOLS[tool];
  const prefix = join(cache, spec.replace("=", "-"));
  const marker = join(prefix, ".complete");
  if (!existsSync(marker)) {
    await whileLocked(async () => {
      if (existsSync(marker)) return;
      await install(spec, prefix);
      await writeFile(marker, "");
    });
  }
  return join(prefix, "bin", program);
}

/** Installs tools, by default all that `npm test` uses, and returns a folder for PATH in which `helm` is Helm 3. */
export async function toolFolder(tools = USUAL): Promise<string> {
  const folder = join(cache, `bin-${KUBERNETES}`);
  await mkdir(folder, { recursive: true });
  for (const tool of tools) {
    const draft = join(folder, `.${tool}.${crypto.randomUUID()}`);
    await symlink(await toolPath(tool), draft);
    await rename(draft, join(folder, tool));
  }
  return folder;
}

/** Makes `prefix` anew, with a conda-forge package in it. */
export async function install(spec: string, prefix: string): Promise<void> {
  process.stderr.write(`lab: installing ${spec} from conda-forge into ${prefix}\n`);
  await rm(prefix, { recursive: true, force: true });
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "-c", "conda-forge", "--override-channels", spec];
  // Its installer makes `micromamba` a shell function, and names the program in this variable alone.
  const micromamba = process.env.MAMBA_EXE || "micromamba";
  await run(micromamba, args, { env: { MAMBA_ROOT_PREFIX: join(cache, "mamba") } }).catch((error: unknown) => {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    throw new Error(
      "The lab installs its programs with micromamba, which is not on PATH. It is one static file: see " +
        "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html",
    );
  });
}

/** The lock is a symlink to its holder's process id, since making one is atomic and carries its content. */
async function whileLocked(work: () => Promise<void>): Promise<void> {
  const lock = join(cache, "install.lock");
  await mkdir(cache, { recursive: true });
  for (;;) {
    try {
      await symlink(String(process.pid), lock);
      break;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
      const holder = await readlink(lock).catch(() => undefined);
      if (holder !== undefined && !isRunning(Number(holder))) await rm(lock, { force: true });
      else await sleep(250);
    }
  }
  try {
    await work();
  } finally {
    await rm(lock, { force: true });
  }
}
