/** What the tests and the benchmark do with the real Kueue. */
import type { Api } from "./api.js";
import { operatorRelease, type OperatorRelease } from "./operators.js";
import { waitFor } from "./process.js";

export const OLD_KUEUE = operatorRelease("kueue", "v0.14.8");
export const NEW_KUEUE = operatorRelease("kueue", "v0.16.0");
export const KUEUE_GROUP = "kueue.x-k8s.io";

const V1BETA1 = `/apis/${KUEUE_GROUP}/v1beta1`;
const JOBS = "/apis/batch/v1/namespaces/default/jobs";

type Job = { metadata: { name: string }; status: { startTime?: string } };

export function kueueValues({ image }: OperatorRelease): string[] {
  const [repository, tag] = image.split(":");
  return Object.entries({ repository, tag }).map(
    ([key, value]) => `--set=controllerManager.manager.image.${key}=${value}`,
  );
}

/** The ClusterQueue `main`, in the cohort `research`, and what a Job needs to reach it. */
export async function createQueues(api: Api): Promise<void> {
  const create = (path: string, kind: string, name: string, rest: object): Promise<unknown> =>
    api.send("POST", `${V1BETA1}/${path}`, { apiVersion: `${KUEUE_GROUP}/v1beta1`, kind, metadata: { name }, ...rest });
  const flavors = [{ name: "any", resources: [{ name: "cpu", nominalQuota: 100 }] }];
  const spec = { cohort: "research", namespaceSelector: {}, resourceGroups: [{ coveredResources: ["cpu"], flavors }] };
  // A pod is ready a moment before its Service has it.
  await waitFor("Kueue's webhook", () => create("resourceflavors", "ResourceFlavor", "any", {}).catch(() => false));
  await create("clusterqueues", "ClusterQueue", "main", { spec });
  await create("namespaces/default/localqueues", "LocalQueue", "main", { spec: { clusterQueue: "main" } });
  await create("workloadpriorityclasses", "WorkloadPriorityClass", "urgent", { value: 100 });
}

async function createJob(api: Api, labels: Record<string, string> = {}): Promise<string> {
  const containers = [{ name: "work", image: "work:1", resources: { requests: { cpu: "100m" } } }];
  const { metadata } = await api.send<Job>("POST", JOBS, {
    metadata: { generateName: "job-", labels: { [`${KUEUE_GROUP}/queue-name`]: "main", ...labels } },
    spec: { suspend: true, template: { spec: { restartPolicy: "Never", containers } } },
  });
  return metadata.name;
}

/** Creates a Job, and returns its name once Kueue has let it start. */
export async function admitJob(api: Api, labels?: Record<string, string>): Promise<string> {
  const patience = { timeoutMs: 120_000, intervalMs: 500 };
  const name = await waitFor("a Job to be created", () => createJob(api, labels).catch(() => undefined), patience);
  const hasStarted = async (): Promise<unknown> => (await api.send<Job>("GET", `${JOBS}/${name}`)).status.startTime;
  await waitFor(`Kueue to admit ${name}`, hasStarted, patience);
  return name;
}

/** The longest time, in seconds, in which no Job was created, no Job started, and no read was answered. */
export interface Outages {
  creating: number;
  admitting: number;
  reading: number;
}

/** A user of Kueue that knows only v1beta1. On each tick it creates a Job and reads the ClusterQueue. */
export class KueueClient {
  /** What each read gave as the ClusterQueue's cohort. */
  readonly cohorts = new Set<string | undefined>();
  private readonly started = Date.now();
  private readonly created: number[] = [];
  private readonly read: number[] = [];
  private readonly pending: Promise<unknown>[] = [];
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly api: Api,
    tickMs: number,
  ) {
    // No tick waits for the last: a request to a pod that has gone hangs for longer than the outage lasts.
    this.timer = setInterval(() => this.pending.push(Promise.allSettled([this.create(), this.readQueue()])), tickMs);
  }

  async stop(): Promise<Outages> {
    clearInterval(this.timer);
    const stopped = Date.now();
    await Promise.all(this.pending);
    const { items } = await this.api.send<{ items: Job[] }>("GET", JOBS);
    const admitted = items.map(({ status }) => Date.parse(status.startTime ?? ""));
    const longestGap = (times: number[]): number => {
      const within = times.filter((time) => time > this.started && time < stopped).sort((a, b) => a - b);
      return Math.max(...[...within, stopped].map((time, i) => time - (within[i - 1] ?? this.started))) / 1_000;
    };
    return { creating: longestGap(this.created), admitting: longestGap(admitted), reading: longestGap(this.read) };
  }

  private async create(): Promise<void> {
    await createJob(this.api);
    this.created.push(Date.now());
  }

  private async readQueue(): Promise<void> {
    const { spec } = await this.api.send<{ spec: { cohort?: string } }>("GET", `${V1BETA1}/clusterqueues/main`);
    this.cohorts.add(spec.cohort);
    this.read.push(Date.now());
  }
}
