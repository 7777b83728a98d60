import type { ChildProcess } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Api } from "./api.js";
import { hasExited, kill, serve, waitFor } from "./process.js";
import { toolPath, type Tool } from "./tools.js";

export interface Layout {
  dir: string;
  etcdUrl: string;
  etcdPeerUrl: string;
  apiPort: number;
  /** Whether it can pass requests on to the server of an APIService. */
  aggregates?: boolean;
  apiServerArgs: readonly string[];
}

/** The real programs of a control plane, on loopback. */
export class ControlPlane {
  private readonly servers = new Map<Tool, ChildProcess>();

  constructor(
    private readonly layout: Layout,
    private readonly api: Api,
  ) {}

  async startEtcd(): Promise<void> {
    const { dir, etcdUrl, etcdPeerUrl } = this.layout;
    await this.start("etcd", [
      `--data-dir=${join(dir, "etcd")}`,
      `--listen-client-urls=${etcdUrl}`,
      `--advertise-client-urls=${etcdUrl}`,
      `--listen-peer-urls=${etcdPeerUrl}`,
      `--initial-advertise-peer-urls=${etcdPeerUrl}`,
      `--initial-cluster=default=${etcdPeerUrl}`,
      `--quota-backend-bytes=${8 * 2 ** 30}`,
      "--unsafe-no-fsync",
    ]);
    const healthy = (): Promise<boolean> =>
      fetch(`${etcdUrl}/health`).then(
        ({ ok }) => ok,
        () => false,
      );
    await this.until("etcd", healthy);
  }

  /** Also restarts it, as after a crash. */
  async startApiServer(): Promise<void> {
    const pki = (file: string): string => join(this.layout.dir, "pki", file);
    const aggregation = [
      `--proxy-client-cert-file=${pki("proxy.crt")}`,
      `--proxy-client-key-file=${pki("proxy.key")}`,
      `--requestheader-client-ca-file=${pki("proxy.crt")}`,
      "--requestheader-username-headers=X-Remote-User",
      "--requestheader-group-headers=X-Remote-Group",
      "--requestheader-extra-headers-prefix=X-Remote-Extra-",
    ];
    await this.start("kube-apiserver", [
      `--etcd-servers=${this.layout.etcdUrl}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      // An Endpoints object may not hold a loopback address.
      "--endpoint-reconciler-type=none",
      `--secure-port=${this.layout.apiPort}`,
      `--tls-cert-file=${pki("server.crt")}`,
      `--tls-private-key-file=${pki("server.key")}`,
      `--client-ca-file=${pki("ca.crt")}`,
      `--kubelet-client-certificate=${pki("admin.crt")}`,
      `--kubelet-client-key=${pki("admin.key")}`,
      "--kubelet-preferred-address-types=InternalIP",
      `--service-account-key-file=${pki("service-account.key")}`,
      `--service-account-signing-key-file=${pki("service-account.key")}`,
      "--service-account-issuer=https://kubernetes.default.svc",
      "--service-cluster-ip-range=10.96.0.0/16",
      // A webhook's cluster IP leads out of the lab, onto whatever network the machine is on.
      "--enable-aggregator-routing=true",
      "--authorization-mode=RBAC",
      "--allow-privileged",
      // It taints each new node as not ready, which only the node lifecycle controller would undo.
      "--disable-admission-plugins=TaintNodesByCondition",
      ...(this.layout.aggregates ? aggregation : []),
      ...this.layout.apiServerArgs,
    ]);
    await this.until("kube-apiserver", () => this.api.exists("/readyz"));
    await this.until("kube-apiserver", () => this.api.exists("/api/v1/namespaces/default"));
  }

  async startControllers(): Promise<void> {
    const { dir } = this.layout;
    const common = [`--kubeconfig=${join(dir, "kubeconfig")}`, "--leader-elect=false", "--secure-port=0"];
    await this.start("kube-scheduler", common);
    await this.start("kube-controller-manager", [
      ...common,
      // The lab's nodes send no heartbeats.
      "--controllers=*,-nodelifecycle",
      `--root-ca-file=${join(dir, "pki/ca.crt")}`,
      `--service-account-private-key-file=${join(dir, "pki/service-account.key")}`,
      `--flex-volume-plugin-dir=${join(dir, "volume-plugins")}`,
      "--kube-api-qps=200",
      "--kube-api-burst=300",
    ]);
    for (const object of ["serviceaccounts/default", "configmaps/kube-root-ca.crt"]) {
      await this.until("kube-controller-manager", () => this.api.exists(`/api/v1/namespaces/default/${object}`));
    }
  }

  async stop(): Promise<void> {
    await Promise.all([...this.servers.values()].map(kill));
  }

  private async start(tool: Tool, args: string[]): Promise<void> {
    const earlier = this.servers.get(tool);
    if (earlier) await kill(earlier);
    this.servers.set(tool, serve(await toolPath(tool), args, this.logOf(tool)));
  }

  private async until(tool: Tool, ready: () => Promise<boolean>): Promise<void> {
    await waitFor(`${tool} (see ${this.logOf(tool)})`, () => {
      const server = this.servers.get(tool);
      if (server && !hasExited(server)) return ready();
      throw new Error(`${tool} exited:\n${readFileSync(this.logOf(tool), "utf8").slice(-2000)}`);
    });
  }

  private logOf(tool: Tool): string {
    return join(this.layout.dir, "logs", `${tool}.log`);
  }
}
