import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ApiFailure, type Api } from "../api.js";
import { ContainerRunner, type Surroundings } from "./container.js";
import type { Host } from "./host.js";
import { Sandbox } from "./sandbox.js";
import { now, type Pod } from "./types.js";

/** Runs one pod, and reports its status. */
export class PodRunner {
  private readonly deleted = new AbortController();
  private readonly around: Surroundings;
  private readonly init: ContainerRunner[];
  private readonly main: ContainerRunner[];
  private readonly path: string;
  private readonly startTime = now();
  private readonly finished: Promise<void>;
  private reported = Promise.resolve();
  private ended = false;

  constructor(
    private readonly api: Api,
    readonly pod: Pod,
    host: Host,
    labDir: string,
  ) {
    const { namespace, name, uid } = pod.metadata;
    const { restartPolicy = "Always", initContainers = [], containers } = pod.spec;
    this.path = `/api/v1/namespaces/${namespace}/pods/${name}`;
    this.around = {
      host,
      labDir,
      sandbox: new Sandbox(api, pod, join(host.dir, uid), host.network),
      logDir: join(labDir, "pods", `${namespace}_${name}_${uid}`),
      signal: this.deleted.signal,
      changed: () => this.report(),
    };
    const initPolicy = restartPolicy === "Never" ? "Never" : "OnFailure";
    this.init = initContainers.map((spec) => new ContainerRunner(spec, initPolicy, this.around));
    this.main = containers.map((spec) => new ContainerRunner(spec, restartPolicy, this.around));
    this.finished = this.run();
  }

  container(name: string): ContainerRunner | undefined {
    return [...this.init, ...this.main].find(({ spec }) => spec.name === name);
  }

  /** SIGTERM, then SIGKILL after the grace period; then the pod's object can go. */
  async terminate(graceSeconds: number): Promise<void> {
    const signalAll = (name: NodeJS.Signals): void => [...this.init, ...this.main].forEach((c) => c.signal(name));
    const timer = setTimeout(() => signalAll("SIGKILL"), graceSeconds * 1000);
    if (!this.deleted.signal.aborted) {
      this.deleted.abort();
      signalAll("SIGTERM");
    }
    await this.finished;
    clearTimeout(timer);
    await this.reported;
    await this.persist("DELETE", this.path, { gracePeriodSeconds: 0, preconditions: { uid: this.pod.metadata.uid } });
  }

  private async run(): Promise<void> {
    await mkdir(this.around.logDir, { recursive: true });
    this.report();
    await this.mount();
    void this.refreshSecrets();
    for (const container of this.init) if (!this.init.some(({ exitCode }) => exitCode)) await container.run();
    if (this.initialised()) await Promise.all(this.main.map((container) => container.run()));
    this.ended = true;
    this.report();
    await this.around.host.network.release(this.around.sandbox.ip);
  }

  private async mount(): Promise<void> {
    for (let attempt = 0; !this.deleted.signal.aborted; attempt++) {
      try {
        return await this.around.sandbox.writeVolumes();
      } catch (error) {
        if (attempt === 4) await this.warn("FailedMount", `MountVolume.SetUp failed: ${(error as Error).message}`);
        await sleep(500);
      }
    }
  }

  /** A kubelet takes up to a minute or two. */
  private async refreshSecrets(): Promise<void> {
    for (await sleep(1_000); !this.ended; await sleep(1_000)) await this.around.sandbox.refreshSecrets();
  }

  private initialised(): boolean {
    return this.init.every(({ exitCode }) => exitCode === 0);
  }

  private phase(): string {
    if (this.ended) return this.main.every(({ exitCode }) => exitCode === 0) ? "Succeeded" : "Failed";
    return this.main.every(({ starts }) => starts > 0) ? "Running" : "Pending";
  }

  /** Reports go out one at a time, each with the state of the moment when it is sent. */
  private report(): void {
    this.reported = this.reported.then(() => {
      const containerStatuses = this.main.map((container) => container.status());
      const ready = containerStatuses.every((status) => status.ready);
      const truths = { PodScheduled: true, Initialized: this.initialised(), ContainersReady: ready, Ready: ready };
      const { ip } = this.around.sandbox;
      const status = {
        phase: this.phase(),
        conditions: Object.entries(truths).map(([type, holds]) => ({
          type,
          status: holds ? "True" : "False",
          lastTransitionTime: type.endsWith("Ready") ? now() : this.startTime,
        })),
        startTime: this.startTime,
        podIP: ip,
        podIPs: [{ ip }],
        initContainerStatuses: this.init.map((container) => container.status()),
        containerStatuses,
      };
      return this.persist("PATCH", `${this.path}/status`, { metadata: { uid: this.pod.metadata.uid }, status });
    });
  }

  private warn(reason: string, message: string): Promise<void> {
    const { name, namespace, uid } = this.pod.metadata;
    return this.persist("POST", `/api/v1/namespaces/${namespace}/events`, {
      metadata: { generateName: `${name}.` },
      involvedObject: { apiVersion: "v1", kind: "Pod", name, namespace, uid },
      type: "Warning",
      reason,
      message,
      lastTimestamp: now(),
    });
  }

  /** Outlasts a restart of the API server. A refusal is final: mostly, the pod is gone. */
  private async persist(method: string, path: string, body: unknown): Promise<void> {
    for (; ; await sleep(500)) {
      try {
        return void (await this.api.send(method, path, body));
      } catch (error) {
        if (!(error instanceof ApiFailure) || error.status >= 500 || error.status === 429) continue;
        if (error.status !== 404) console.error(error.message);
        return;
      }
    }
  }
}
