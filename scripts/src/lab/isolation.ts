/**
 * The API server dials no node and no Service's pod on loopback. So a lab that needs other addresses has a network
 * namespace of its own, with no way out. Unix sockets join its servers to the same ports on the host's loopback.
 */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { forwardPort } from "./forward-port.js";
import { run, WITH_SBIN } from "./process.js";
import type { LabOptions } from "./state.js";

/** The `kubernetes` Service's address. */
export const API_ADDRESS = "10.96.0.1";

/** The flags of `unshare` for a new network namespace. */
export const NEW_NAMESPACE = process.getuid?.() === 0 ? ["--net"] : ["--net", "--map-root-user"];

export const isIsolated = ({ realNode, podNetwork }: LabOptions): boolean => Boolean(realNode || podNetwork);

export const socketFor = (dir: string, port: number): string => join(dir, `${port}.sock`);

/** Runs `ip` commands in this namespace, or behind a command that enters another. */
export async function ip(commands: string[], within: string[] = []): Promise<void> {
  const [program = "", ...args] = [...within, "ip", "-batch", "-"];
  await run(program, args, { env: WITH_SBIN, input: `${commands.join("\n")}\n` });
}

/** Runs inside the namespace. */
export async function setUpNamespace(dir: string, ports: number[]): Promise<void> {
  const { stdout } = await run("ip", ["-oneline", "link", "show", "up"], { env: WITH_SBIN });
  if (stdout.trim() !== "") throw new Error("this lab needs a new network namespace");
  await ip(["link set lo up"]);
  for (const port of ports) {
    rmSync(socketFor(dir, port), { force: true });
    await forwardPort({ path: socketFor(dir, port) }, { host: "127.0.0.1", port });
  }
}
