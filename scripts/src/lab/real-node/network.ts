/**
 * The API server proxies to no node on loopback, so a lab with a real node has a network namespace of its own, in
 * which the node can have another address. Unix sockets join its servers to the same ports on the host's loopback.
 */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { forwardPort } from "../forward-port.js";
import { run, WITH_SBIN } from "../process.js";

export const NODE_ADDRESS = "10.96.2.15";
/** The `kubernetes` Service's address. The emulator takes it for the namespace's loopback. */
export const API_ADDRESS = "10.96.0.1";

export const KUBELET_PORT = 10250;

export const socketFor = (dir: string, port: number): string => join(dir, `${port}.sock`);

/** Runs inside the namespace. */
export async function setUpNamespace(dir: string, apiPort: number, etcdPort: number): Promise<void> {
  const { stdout } = await run("ip", ["-oneline", "link", "show", "up"], { env: WITH_SBIN });
  if (stdout.trim() !== "") throw new Error("a real node needs a new network namespace");
  await run("ip", ["link", "set", "lo", "up"], { env: WITH_SBIN });
  await run("ip", ["address", "add", `${NODE_ADDRESS}/32`, "dev", "lo"], { env: WITH_SBIN });
  for (const port of [apiPort, etcdPort]) {
    rmSync(socketFor(dir, port), { force: true });
    await forwardPort({ path: socketFor(dir, port) }, { host: "127.0.0.1", port });
  }
  await forwardPort({ host: "127.0.0.1", port: 443 }, { host: "127.0.0.1", port: apiPort });
  // By way of loopback: the node would drop a connection that came from its own address.
  await forwardPort({ host: NODE_ADDRESS, port: KUBELET_PORT }, { host: "127.0.0.1", port: KUBELET_PORT });
}
