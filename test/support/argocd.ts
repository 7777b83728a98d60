import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll } from "@jest/globals";
import { startArgoCd, type ArgoOptions, type ArgoVersion } from "../../scripts/src/lab/argocd/argocd.js";
import { run, waitFor, type Lab } from "./lab.js";

/** CRDLIFT_ARGOCD=2 runs the tests on Argo CD 2, and 3.3 on that. */
export const argoVersion = `argocd${process.env.CRDLIFT_ARGOCD || "3"}` as ArgoVersion;

/** Runs Argo CD on the lab for the file's tests. Call it after `useLab`. */
export function useArgoCd(lab: Lab, options: () => ArgoOptions = () => ({})): void {
  let argo: { stop(): Promise<void> } | undefined;
  beforeAll(async () => void (argo = await startArgoCd(lab, argoVersion, options())));
  afterAll(() => argo?.stop());
}

export interface ApplicationOptions {
  syncOptions?: string[];
  selfHeal?: boolean;
  /** Such as `ServerSideDiff=true`. */
  compareOptions?: string;
  /** More of `spec.source.helm`. Storage switches settle in a second unless `parameters` is set. */
  helm?: object;
}

/** An Application that prunes and syncs by itself, with a Git repository and a namespace of its own name. */
export class Application {
  private readonly repository: string;
  private revision?: string;

  constructor(
    private readonly lab: Lab,
    readonly name: string,
    private readonly options: ApplicationOptions = {},
  ) {
    this.repository = join(lab.dir, "git", name);
  }

  /** Commits this chart in place of the last one. The first commit creates the Application. */
  async commit(chart: string): Promise<void> {
    const first = this.revision === undefined;
    mkdirSync(this.repository, { recursive: true });
    rmSync(join(this.repository, "chart"), { recursive: true, force: true });
    // Argo CD refuses a link that leads out of the repository.
    await run("cp", ["-RL", chart, join(this.repository, "chart")]);
    if (first) await this.git("init", "--initial-branch=main");
    await this.git("add", "--all", "--force");
    await this.git("commit", "--allow-empty", "--message=Change the chart");
    this.revision = await this.git("rev-parse", "HEAD");
    if (first) await this.lab.apply(this.manifest(), "argocd");
    else await this.refresh();
  }

  /** Commits the chart, and gives the status once auto-sync has made it Synced and Healthy. */
  async deploy(chart: string) {
    await this.commit(chart);
    return this.synced();
  }

  async synced() {
    const { operationState } = await this.finished();
    if (operationState.phase !== "Succeeded") throw new Error(`the sync failed: ${describe({ operationState })}`);
    return this.until(
      "Synced and Healthy",
      ({ sync, health }) => sync.status === "Synced" && health.status === "Healthy",
    );
  }

  /** The status once the sync of the last commit has ended, well or badly. */
  finished() {
    return this.until("the end of the sync", ({ operationState: state }, operation) => {
      return !operation && state?.finishedAt && state.syncResult?.revision === this.revision;
    });
  }

  /** Syncs again, as the button does. */
  async sync() {
    const sync = { revision: this.revision, prune: true, syncOptions: this.options.syncOptions };
    // The controller would merge the last operation's results into the new one's.
    const patch = { operation: { sync }, status: { operationState: null } };
    await this.kubectl("patch", "--type=merge", `--patch=${JSON.stringify(patch)}`);
    return this.synced();
  }

  /** Deletes it with all that it tracks, as the UI does by default. */
  async delete(): Promise<void> {
    await this.kubectl("delete", "--timeout=3m");
  }

  async until(what: string, holds: (status: Status, operation: unknown) => unknown): Promise<Status> {
    let last: Status;
    let polls = 0;
    const check = async () => {
      // Argo CD can miss the first object of a new kind, until its own refresh three minutes later.
      if (++polls % 8 === 0) await this.refresh();
      const { status, operation } = await this.lab.get("applications.argoproj.io", this.name, "-n", "argocd");
      last = status;
      return status && holds(status, operation) && status;
    };
    return waitFor(`${this.name}: ${what}`, check, { intervalMs: 1_000, timeoutMs: 500_000 }).catch((error: Error) => {
      throw new Error(`${error.message}; its status is ${describe(last ?? {})}`);
    });
  }

  /** What a Git host's webhook would cause. */
  private async refresh(): Promise<void> {
    await this.kubectl("annotate", "--overwrite", "argocd.argoproj.io/refresh=normal");
  }

  private kubectl(verb: string, ...args: string[]) {
    return this.lab.kubectl([verb, "applications.argoproj.io", this.name, "-n", "argocd", ...args]);
  }

  private async git(...args: string[]): Promise<string> {
    const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    const env = { GIT_CONFIG_GLOBAL: "/dev/null" };
    return (await run("git", [...identity, ...args], { cwd: this.repository, env })).stdout.trim();
  }

  private manifest() {
    const { syncOptions = [], compareOptions, helm, selfHeal } = this.options;
    return {
      apiVersion: "argoproj.io/v1alpha1",
      kind: "Application",
      metadata: {
        name: this.name,
        annotations: { "argocd.argoproj.io/compare-options": compareOptions },
        finalizers: ["resources-finalizer.argocd.argoproj.io"],
      },
      spec: {
        project: "default",
        destination: { name: "lab", namespace: this.name },
        source: {
          repoURL: `file://${this.repository}`,
          targetRevision: "main",
          path: "chart",
          helm: {
            parameters: [
              { name: "crdlift.settle", value: "1s" },
              { name: "crdlift.rbac.keepForUninstall", value: String(argoVersion === "argocd3.3") },
            ],
            ...helm,
          },
        },
        syncPolicy: {
          automated: { prune: true, selfHeal },
          syncOptions: ["CreateNamespace=true", ...syncOptions],
          retry: { limit: 0 },
        },
      },
    };
  }
}

/** An Application's `status`, as parsed. */
type Status = Awaited<ReturnType<Lab["get"]>>;

function describe({ sync, health, conditions, resources, operationState: state }: Status): string {
  const unfinished = state?.syncResult?.resources?.filter(({ hookPhase }: Status) => hookPhase !== "Succeeded");
  const operation = { phase: state?.phase, message: state?.message, unfinished };
  return JSON.stringify({ sync: sync?.status, health: health?.status, conditions, operation, resources });
}
