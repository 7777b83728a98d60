import type { ChildProcess } from "node:child_process";
import { appendFile, chmod, readFile, writeFile } from "node:fs/promises";
import { constants } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { failureOf, type ImageFailure } from "./failures.js";
import type { Host } from "./host.js";
import { runProbes } from "./probes.js";
import type { Sandbox } from "./sandbox.js";
import { now, type Container, type ContainerState, type Termination } from "./types.js";

export interface Surroundings {
  host: Host;
  sandbox: Sandbox;
  labDir: string;
  logDir: string;
  /** Aborted when the pod is deleted. */
  signal: AbortSignal;
  changed(): void;
}

const NODE_IMAGE = /(^|\/)node(:[^/]*|@.*)?$/;

/** One container, through all its restarts. That of a Node image or a mapped one is a real process; any other only has a state. */
export class ContainerRunner {
  private state: ContainerState = { waiting: { reason: "ContainerCreating" } };
  private last?: Termination;
  private ready = false;
  private child?: ChildProcess;
  starts = 0;

  constructor(
    readonly spec: Container,
    private readonly restartPolicy: string,
    private readonly around: Surroundings,
  ) {}

  get running(): boolean {
    return "running" in this.state;
  }

  get exitCode(): number | undefined {
    return "terminated" in this.state ? this.state.terminated.exitCode : undefined;
  }

  status(): { ready: boolean } & Record<string, unknown> {
    const { name, image } = this.spec;
    const lastState = this.last ? { terminated: this.last } : {};
    const { state, ready, running: started } = this;
    return { name, image, imageID: "", state, lastState, ready, started, restartCount: Math.max(0, this.starts - 1) };
  }

  logFile(previous = false): string {
    // While a container waits to restart, its current and its previous log are the same one.
    const start = previous && !("waiting" in this.state) ? this.starts - 1 : this.starts;
    return join(this.around.logDir, `${this.spec.name}.${start}.log`);
  }

  /** Returns when the container has ended for good, or the pod is deleted. */
  async run(): Promise<void> {
    while (!this.around.signal.aborted) {
      const ended = await this.attempt().catch((error: unknown) => {
        this.enter({ waiting: { reason: "CreateContainerConfigError", message: (error as Error).message } });
      });
      if (ended) {
        const again = this.restartPolicy === "Always" || (this.restartPolicy === "OnFailure" && ended.exitCode !== 0);
        if (!again || this.around.signal.aborted) return this.enter({ terminated: ended });
        this.last = ended;
        this.enter({ waiting: { reason: "CrashLoopBackOff", message: "back-off restarting failed container" } });
      }
      await this.pause(Math.min(2 ** this.starts, 10) * 1000);
    }
  }

  signal(name: NodeJS.Signals): void {
    this.child?.kill(name);
  }

  private async attempt(): Promise<Termination | undefined> {
    const failure = this.failure();
    if (failure?.reason && failure.reason !== "CrashLoopBackOff") {
      this.enter({ waiting: { reason: failure.reason, message: failure.message } });
      return undefined;
    }
    const startedAt = now();
    const real = !failure && (this.imageFolder !== undefined || NODE_IMAGE.test(this.spec.image ?? ""));
    const exitCode = real ? await this.execute() : await this.pretend(failure);
    const message = real ? await this.terminationMessage(exitCode) : failure?.message;
    const reason = failure?.exitReason ?? (exitCode === 0 ? "Completed" : "Error");
    return { exitCode, reason, message, startedAt, finishedAt: now() };
  }

  private get imageFolder(): string | undefined {
    return this.around.host.images[this.spec.image ?? ""];
  }

  private failure(): ImageFailure | undefined {
    return failureOf(this.around.labDir, this.spec.image ?? "", this.around.sandbox.pod.spec.nodeName ?? "");
  }

  private async pretend(failure: ImageFailure | undefined): Promise<number> {
    this.starts++;
    await writeFile(this.logFile(), failure?.log ?? "");
    if (failure) return failure.exitCode ?? 1;
    if (this.restartPolicy !== "Always") return 0;
    this.enter({ running: { startedAt: now() } }, true);
    while (!this.around.signal.aborted && !this.failure()) await this.pause(500);
    return 0;
  }

  private async execute(): Promise<number> {
    const { host, sandbox } = this.around;
    const { imageFolder } = this;
    const invocation = await (imageFolder ? sandbox.asRoot(this.spec, imageFolder) : sandbox.remapped(this.spec));
    const within = await host.network.enter(sandbox.ip);
    await writeFile(sandbox.terminationLog(this.spec), "");
    await chmod(sandbox.terminationLog(this.spec), 0o666);
    if (this.around.signal.aborted) return 137;
    this.starts++;
    const uid = this.spec.securityContext?.runAsUser ?? sandbox.pod.spec.securityContext?.runAsUser;
    const child = host.launch({ ...invocation, cwd: sandbox.dir, ip: sandbox.ip, within, uid, log: this.logFile() });
    this.child = child;
    this.enter({ running: { startedAt: now() } });
    const exited = new AbortController();
    void runProbes({
      container: this.spec,
      ip: sandbox.ip,
      signal: exited.signal,
      setReady: (ready) => {
        if (ready !== this.ready) this.enter(this.state, ready);
      },
      unhealthy: () => child.kill("SIGKILL"),
    });
    return new Promise<number>((resolve) => {
      child.on("error", (error) => void appendFile(this.logFile(), error.message).then(() => resolve(128)));
      child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
    }).finally(() => exited.abort());
  }

  private async terminationMessage(exitCode: number): Promise<string | undefined> {
    const written = await readFile(this.around.sandbox.terminationLog(this.spec));
    if (written.length > 0) return written.subarray(-4096).toString();
    if (exitCode === 0 || this.spec.terminationMessagePolicy !== "FallbackToLogsOnError") return undefined;
    return (await readFile(this.logFile())).subarray(-2048).toString();
  }

  private enter(state: ContainerState, ready = false): void {
    this.state = state;
    this.ready = ready;
    this.around.changed();
  }

  private async pause(ms: number): Promise<void> {
    await sleep(ms, undefined, { signal: this.around.signal }).catch(() => undefined);
  }
}
