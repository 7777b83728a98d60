import type { ChildProcess } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Api } from "../api.js";
import { forwardPort } from "../forward-port.js";
import { NEW_NAMESPACE } from "../isolation.js";
import { repositoryRoot, type RunningLab } from "../lab.js";
import { hasExited, startGroup, waitFor } from "../process.js";
import { toolPath } from "../tools.js";
import { ARGO_CRDS, argoSettings } from "./objects.js";
import type { ServersOptions } from "./servers.js";

export type ArgoVersion = "argocd2" | "argocd3.3" | "argocd3";

export interface ArgoOptions {
  /** More clusters to deploy to, by name. */
  clusters?: Record<string, RunningLab>;
  /** More loopback ports that Argo CD may reach, such as a chart repository's. */
  ports?: number[];
  /** A config management plugin's definition. With it, the plugin server and the ApplicationSet controller run too. */
  plugin?: string;
}

/** Starts Argo CD's controller and repository server on a lab. They end with this process, or on `stop`. */
export async function startArgoCd(
  lab: RunningLab,
  version: ArgoVersion,
  { clusters = {}, ports = [], plugin }: ArgoOptions = {},
): Promise<{ stop(): Promise<void> }> {
  const all = { lab, ...clusters };
  const apiPorts = Object.values(all).map(({ server }) => Number(new URL(server).port));
  const options: ServersOptions = {
    dir: lab.dir,
    kubeconfig: lab.kubeconfig,
    forwards: [...apiPorts, ...ports].map((port) => ({ port, path: join(lab.dir, `${port}.sock`) })),
    plugin,
    argocd: await toolPath(version),
    redis: await toolPath("redis-server"),
    helmFolder: dirname(await toolPath("helm3")),
  };
  await configure(lab, all);
  const forwards = await Promise.all(
    options.forwards.map(async ({ port, path }) => (await forwardPort({ path }, { host: "127.0.0.1", port })).unref()),
  );

  const servers = await startServers(options);
  return {
    async stop() {
      servers.stdin?.end();
      await waitFor("Argo CD to stop", () => hasExited(servers));
      for (const server of forwards) server.close();
    },
  };
}

/** In a network namespace of their own. */
async function startServers(options: ServersOptions): Promise<ChildProcess> {
  const log = join(options.dir, "logs/argocd.log");
  const command = [process.execPath, "--import", "tsx", join(import.meta.dirname, "servers.ts")];
  const servers = startGroup("unshare", [...NEW_NAMESPACE, ...command, JSON.stringify(options)], log, repositoryRoot);
  await waitFor("Argo CD", () => {
    if (hasExited(servers))
      throw new Error(`Argo CD did not start (see ${dirname(log)}):\n${readFileSync(log, "utf8")}`);
    return existsSync(join(options.dir, "logs/argocd-application-controller.log"));
  });
  return servers;
}

async function configure(lab: RunningLab, clusters: Record<string, RunningLab>): Promise<void> {
  const api = new Api(lab.server, lab.admin);
  for (const crd of ARGO_CRDS) {
    await api.send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd);
    await waitFor(crd.metadata.name, () => api.exists(`/apis/argoproj.io/v1alpha1/${crd.spec.names.plural}`));
  }
  for (const [path, object] of argoSettings(clusters)) await api.send("POST", path, object);
  api.close();
}
