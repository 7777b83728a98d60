import type { ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, readFile, rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { join, resolve } from "node:path";
import { readCredentials, type Credentials } from "./certificates.js";
import { isIsolated, NEW_NAMESPACE } from "./isolation.js";
import { freePort } from "./ports.js";
import { hasExited, isRunning, run, startGroup, waitFor } from "./process.js";
import { machineFolder } from "./real-node/disk.js";
import { BOOT_MS } from "./real-node/machine.js";
import { readState, statePath, type LabOptions, type SupervisorOptions } from "./state.js";
import { toolPath } from "./tools.js";

export type { LabOptions } from "./state.js";

export interface RunningLab {
  dir: string;
  kubeconfig: string;
  server: string;
  etcd: string;
  admin: Credentials;
}

export const repositoryRoot = resolve(import.meta.dirname, "../../..");
const SUPERVISOR = join(import.meta.dirname, "supervisor.ts");
const OUTSIDE = join(import.meta.dirname, "outside.ts");

/** Starts an empty cluster. Unless it is detached, it ends with this process, however that ends. */
export async function startLab(folder: string, options: LabOptions = {}): Promise<RunningLab> {
  const dir = resolve(folder);
  if (await supervisorOf(dir)) throw new Error(`a lab is already running in ${dir}`);
  if (options.images && !options.podNetwork) throw new Error("an image's program runs only on a pod network");
  await toolPath("etcd");
  await toolPath("kube-apiserver");
  if (options.realNode) await machineFolder();
  await clearEarlierLab(dir);

  const log = join(dir, "logs/supervisor.log");
  const ports = { api: await freePort(), etcd: await freePort(), etcdPeer: await freePort() };
  const supervisor = spawnSupervisor({ ...options, dir, ports }, log);
  const state = await waitFor(
    `the lab in ${dir}`,
    async () => {
      if (hasExited(supervisor)) throw new Error(`the lab did not start:\n${await readFile(log, "utf8")}`);
      return readState(dir);
    },
    { timeoutMs: 280_000 + (options.realNode ? BOOT_MS : 0) },
  );
  if (options.detach) await new Promise((written) => supervisor.stdin?.end("released", () => written(undefined)));
  (supervisor.stdin as Socket).unref();
  supervisor.unref();
  const admin = await readCredentials(join(dir, "pki"), "admin");
  return { dir, kubeconfig: join(dir, "kubeconfig"), server: state.server, etcd: state.etcd, admin };
}

/** Stops every process of the lab in this folder, if one runs. Its logs stay. */
export async function stopLab(dir: string): Promise<void> {
  const pid = await supervisorOf(dir);
  if (pid === undefined) return;
  process.kill(pid, "SIGTERM");
  await waitFor("the lab to stop", () => !isRunning(pid), { timeoutMs: 20_000, intervalMs: 20 }).catch(() =>
    process.kill(-pid, "SIGKILL"),
  );
}

/** Kills the API server, and returns once its successor is ready on the same port. */
export async function restartApiServer(dir: string): Promise<void> {
  const before = await readState(dir);
  if (!before) throw new Error(`no lab is running in ${dir}`);
  process.kill(before.pid, "SIGUSR2");
  await waitFor("the API server", async () => ((await readState(dir))?.apiServerStarts ?? 0) > before.apiServerStarts);
}

/** After a reboot the recorded id may belong to a stranger, so the command line is checked too. */
async function supervisorOf(dir: string): Promise<number | undefined> {
  const state = await readState(dir);
  if (!state || !isRunning(state.pid)) return undefined;
  const command = await readFile(`/proc/${state.pid}/cmdline`, "utf8").catch(
    async () => (await run("ps", ["-o", "args=", "-p", String(state.pid)], { allowFailure: true })).stdout,
  );
  return command.includes("supervisor.ts") ? state.pid : undefined;
}

async function clearEarlierLab(dir: string): Promise<void> {
  const own = ["etcd", "pki", "logs", "pods", "kubeconfig", "failing-images.json"].map((name) => join(dir, name));
  const clash = own.find((path) => existsSync(path));
  if (clash && !existsSync(join(dir, "logs/supervisor.log"))) throw new Error(`${clash} exists, and is not a lab's`);
  for (const path of [...own, statePath(dir)]) await rm(path, { recursive: true, force: true, maxRetries: 5 });
  await mkdir(join(dir, "logs"), { recursive: true });
}

function spawnSupervisor(options: SupervisorOptions, log: string): ChildProcess {
  // The shell becomes the supervisor, so both processes are in its group.
  const isolated = `"$0" --import tsx "$1" "$3" & exec unshare ${NEW_NAMESPACE.join(" ")} "$0" --import tsx "$2" "$3"`;
  const [program, ...args]: [string, ...string[]] = isIsolated(options)
    ? ["sh", "-c", isolated, process.execPath, OUTSIDE]
    : [process.execPath, "--import", "tsx"];
  return startGroup(program, [...args, SUPERVISOR, JSON.stringify(options)], log, repositoryRoot);
}
