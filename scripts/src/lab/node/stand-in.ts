import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Api } from "../api.js";
import { readCredentials } from "../certificates.js";
import type { Host } from "./host.js";
import { serveLog, type FindContainer } from "./logs.js";
import { PodRunner } from "./pod.js";
import { now, type Metadata, type Pod } from "./types.js";

interface Node {
  metadata: Metadata;
  status?: { capacity?: Record<string, string>; conditions?: { type: string }[]; addresses?: unknown[] };
}

/** The node that every lab starts with. */
const FIRST_NODE = "lab";

/** Does a kubelet's part for every Node object in the cluster: to add a node, create one. */
export class StandIn {
  private readonly pods = new Map<string, PodRunner>();
  private port = 0;

  constructor(
    private readonly api: Api,
    private readonly dir: string,
    private readonly host: Host,
  ) {}

  async start(): Promise<void> {
    const find: FindContainer = (namespace, name, container) =>
      [...this.pods.values()]
        .find(({ pod }) => pod.metadata.namespace === namespace && pod.metadata.name === name)
        ?.container(container);
    const tls = { ...(await readCredentials(join(this.dir, "pki"), "server")), requestCert: true };
    const server = createServer(tls, (request, response) => void serveLog(find, request, response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    this.port = (server.address() as AddressInfo).port;

    await this.api.send("POST", "/api/v1/nodes", { metadata: { name: FIRST_NODE } });
    void this.api.follow<Node>("/api/v1/nodes", (node, gone) => {
      if (!gone && !node.status?.addresses) this.register(node).catch(console.error);
    });
    void this.api.follow<Pod>("/api/v1/pods", (pod, gone) => this.onPod(pod, gone));
  }

  stop(): Promise<void> {
    return this.host.stop();
  }

  /** What the node was created with stays: its labels, its capacity, its own conditions. */
  private async register({ metadata, status = {} }: Node): Promise<void> {
    const { name } = metadata;
    const labels = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", ...metadata.labels };
    const capacity = { cpu: "64", memory: "256Gi", pods: "500", "ephemeral-storage": "1Ti", ...status.capacity };
    const conditions: object[] = [...(status.conditions ?? [])];
    if (!status.conditions?.some(({ type }) => type === "Ready")) {
      conditions.push({ type: "Ready", status: "True", reason: "KubeletReady", lastTransitionTime: now() });
    }
    await this.api.send("PATCH", `/api/v1/nodes/${name}/status`, {
      metadata: { labels },
      status: {
        capacity,
        allocatable: capacity,
        conditions,
        addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
        daemonEndpoints: { kubeletEndpoint: { Port: this.port } },
      },
    });
  }

  private onPod(pod: Pod, gone: boolean): void {
    const { uid, deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata;
    const over = pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed";
    if (!this.pods.has(uid) && pod.spec.nodeName && !gone && !over) {
      this.pods.set(uid, new PodRunner(this.api, pod, this.host, this.dir));
    }
    if (gone || deletionTimestamp) void this.pods.get(uid)?.terminate(gone ? 0 : deletionGracePeriodSeconds);
    if (gone) this.pods.delete(uid);
  }
}
