/**
 * Argo CD's servers. The controller's metrics port can only bind every address, so they run in a network namespace
 * that has nothing but loopback, and reach the API servers through Unix sockets.
 */
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { delimiter, join } from "node:path";
import { forwardPort } from "../forward-port.js";
import { run, serve, waitFor, WITH_SBIN } from "../process.js";

export interface ServersOptions {
  dir: string;
  kubeconfig: string;
  /** Each port in here leads to a socket outside. */
  forwards: { port: number; path: string }[];
  plugin?: string;
  argocd: string;
  redis: string;
  /** A folder in which `helm` is Helm 3. */
  helmFolder: string;
}

const options = JSON.parse(process.argv[2] ?? "") as ServersOptions;
const home = join(options.dir, "argocd");
const [REDIS, REPO_SERVER] = [6379, 8081];

const env = {
  PATH: [options.helmFolder, join(home, "bin"), process.env.PATH].join(delimiter),
  HOME: home,
  TMPDIR: home,
  KUBECONFIG: options.kubeconfig,
  ARGOCD_GPG_ENABLED: "false",
  ARGOCD_SYNC_WAVE_DELAY: "0",
  ARGOCD_PLUGINSOCKFILEPATH: home,
};

function start(name: string, program: string, args: string[]): void {
  const server = serve(program, args, join(options.dir, "logs", `${name}.log`), { ...env, ARGOCD_BINARY_NAME: name });
  server.on("exit", stop);
}

function listening(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(Boolean(socket.destroy())));
    socket.on("error", () => resolve(false));
  });
}

/** As the sidecar runs it, with `crdlift` and Helm on its PATH. */
async function startPlugin(definition: string): Promise<void> {
  mkdirSync(join(home, "bin"));
  symlinkSync(join(import.meta.dirname, "../../../../dist/crdlift.js"), join(home, "bin/crdlift"));
  writeFileSync(join(home, "plugin.yaml"), definition);
  start("argocd-cmp-server", options.argocd, [`--config-dir-path=${home}`]);
  await waitFor("the plugin server", () => readdirSync(home).some((name) => name.endsWith(".sock")));
  start("argocd-applicationset-controller", options.argocd, [
    `--argocd-repo-server=127.0.0.1:${REPO_SERVER}`,
    "--repo-server-plaintext",
    "--namespace=argocd",
    "--metrics-addr=127.0.0.1:8090",
    "--probe-addr=127.0.0.1:8091",
    "--webhook-addr=127.0.0.1:8092",
  ]);
}

/** This process leads a group, which holds the servers and whatever they have started. */
function stop(): void {
  process.kill(-process.pid, "SIGKILL");
}

// The starter holds our stdin, so its end shows even a SIGKILL.
process.stdin.on("close", stop).resume();
process.on("uncaughtException", (error) => {
  console.error(error);
  stop();
});

mkdirSync(home, { recursive: true });
await run("ip", ["link", "set", "lo", "up"], { env: WITH_SBIN });
for (const { port, path } of options.forwards) await forwardPort({ host: "127.0.0.1", port }, { path });

start("redis", options.redis, ["--bind", "127.0.0.1", "--port", String(REDIS), "--save", "", "--dir", home]);
await waitFor("Redis", () => listening(REDIS));
const redis = `--redis=127.0.0.1:${REDIS}`;
start("argocd-repo-server", options.argocd, [redis, "--address=127.0.0.1", `--port=${REPO_SERVER}`, "--disable-tls"]);
await waitFor("the repository server", () => listening(REPO_SERVER));
if (options.plugin !== undefined) await startPlugin(options.plugin);
start("argocd-application-controller", options.argocd, [
  redis,
  `--repo-server=127.0.0.1:${REPO_SERVER}`,
  "--repo-server-plaintext",
  "--repo-server-timeout-seconds=180",
  "--namespace=argocd",
]);
