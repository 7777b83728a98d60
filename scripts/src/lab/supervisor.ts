/** The parent of every process of one lab, and the leader of their process group. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { Api } from "./api.js";
import { createCertificates, readCredentials } from "./certificates.js";
import { ControlPlane } from "./control-plane.js";
import { isIsolated, setUpNamespace } from "./isolation.js";
import { writeKubeconfig } from "./kubeconfig.js";
import { Host } from "./node/host.js";
import { loopbackNetwork, PodNetwork } from "./node/network.js";
import { StandIn } from "./node/stand-in.js";
import { Machine } from "./real-node/machine.js";
import { connectMachine } from "./real-node/network.js";
import { statePath, writeJson, type LabState, type SupervisorOptions } from "./state.js";

const { dir, ports, ...options } = JSON.parse(process.argv[2] ?? "") as SupervisorOptions;
const parts: { stop(): Promise<void> }[] = [];

async function start(): Promise<void> {
  const { api: apiPort, etcd: etcdPort, etcdPeer: peerPort } = ports;
  if (isIsolated(options)) await setUpNamespace(dir, [apiPort, etcdPort]);
  const server = `https://127.0.0.1:${apiPort}`;
  const etcdUrl = `http://127.0.0.1:${etcdPort}`;
  await createCertificates(join(dir, "pki"));
  const admin = await readCredentials(join(dir, "pki"), "admin");
  await writeKubeconfig(join(dir, "kubeconfig"), server, admin);

  const api = new Api(server, admin);
  const etcdPeerUrl = `http://127.0.0.1:${peerPort}`;
  const plane = new ControlPlane(
    { dir, apiPort, etcdUrl, etcdPeerUrl, aggregates: options.podNetwork, apiServerArgs: options.apiServerArgs ?? [] },
    api,
  );
  parts.push(plane);
  await plane.startEtcd();
  await plane.startApiServer();
  if (!options.apiOnly) {
    const node = await createNode(api);
    parts.push(node);
    await node.start();
    await plane.startControllers();
  }

  const state: LabState = { pid: process.pid, server, etcd: etcdUrl, apiServerStarts: 1 };
  process.on("SIGUSR2", () => {
    void plane
      .startApiServer()
      .then(() => writeJson(statePath(dir), { ...state, apiServerStarts: ++state.apiServerStarts }));
  });
  await writeJson(statePath(dir), state);
}

async function createNode(api: Api): Promise<Machine | StandIn> {
  if (options.realNode) {
    await connectMachine(ports.api);
    return new Machine(api, dir);
  }
  const network = options.podNetwork ? await PodNetwork.create(ports.api) : loopbackNetwork(api.server);
  return new StandIn(api, dir, new Host(network, options.images));
}

async function stop(): Promise<void> {
  await Promise.allSettled(parts.map((part) => part.stop()));
  rmSync(statePath(dir), { force: true });
  // Whatever was still starting, or was forked by a pod, is in this group.
  process.kill(-process.pid, "SIGKILL");
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => void stop());
process.on("uncaughtException", (error) => {
  console.error(error);
  void stop();
});

// The starter holds our stdin, so its end shows even a SIGKILL. One that means to leave writes to it first.
let released = false;
process.stdin.on("data", () => (released = true));
process.stdin.on("close", () => {
  if (!released) void stop();
});

await start();
