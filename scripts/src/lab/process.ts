import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

export interface RunOptions {
  input?: string;
  cwd?: string;
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  allowFailure?: boolean;
}

export interface RunResult {
  code: number;
  stdout: string;
  stderr: string;
}

/** For `ip` and `mke2fs`, which an ordinary user's PATH lacks. */
export const WITH_SBIN = { PATH: `${process.env.PATH}:/usr/sbin:/sbin` };

/** Runs a program to its end. Throws, with what it printed, if it fails. */
export async function run(program: string, args: readonly string[], options: RunOptions = {}): Promise<RunResult> {
  const child = spawn(program, args, { cwd: options.cwd, env: { ...process.env, ...options.env } });
  let stdout = "";
  let stderr = "";
  child.stdout.setEncoding("utf8").on("data", (text: string) => (stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text));
  // A program may exit without reading its input; its exit code tells the story.
  child.stdin.on("error", () => undefined).end(options.input);
  const [code] = (await once(child, "close")) as [number | null];
  if (code !== 0 && !options.allowFailure) {
    throw new Error(`${program} ${args.join(" ")} exited with ${code}\n${stderr}${stdout.slice(-4000)}`);
  }
  return { code: code ?? 128, stdout, stderr };
}

/** Starts a server whose output is appended to a file. */
export function serve(program: string, args: readonly string[], log: string, env?: NodeJS.ProcessEnv): ChildProcess {
  const output = openSync(log, "a");
  const child = spawn(program, args, { stdio: ["ignore", output, output], env: { ...process.env, ...env } });
  closeSync(output);
  return child;
}

/** Starts the leader of a process group. Its stdin stays open, so that it can tell when this process has ended. */
export function startGroup(program: string, args: readonly string[], log: string, cwd: string): ChildProcess {
  const output = openSync(log, "a");
  const child = spawn(program, args, { cwd, detached: true, stdio: ["pipe", output, output] });
  closeSync(output);
  return child;
}

export function hasExited(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}

export async function kill(child: ChildProcess): Promise<void> {
  if (hasExited(child) || child.pid === undefined) return;
  child.kill("SIGKILL");
  await once(child, "exit");
}

export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
  } catch {
    return false;
  }
  // In a container whose first process reaps no orphans, the dead stay as zombies.
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return true;
  }
}

/** Polls until `check` gives something truthy, and returns that. */
export async function waitFor<T>(
  what: string,
  check: () => T | Promise<T>,
  { timeoutMs = 240_000, intervalMs = 100 } = {},
): Promise<Exclude<T, false | undefined | null>> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const value = await check();
    if (value) return value as Exclude<T, false | undefined | null>;
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${what}`);
    await sleep(intervalMs);
  }
}
