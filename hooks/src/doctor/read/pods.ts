import { isApiError, messageOf, UnreachableError } from "../../cluster/errors.js";
import { pathOf, resourceAt } from "../../cluster/paths.js";
import { INSTANCE_LABEL } from "../../model/deployer.js";
import { objectName } from "../../model/kube.js";
import { containersOf, exitOf, isReady, specOf } from "../../workloads/pods.js";
import type { ContainerStatus, Node, Pod } from "../../workloads/types.js";
import { shared, type Evidence } from "../evidence.js";

/** The pods of one controller, or one bare pod. */
export interface Workload {
  kind: string;
  namespace: string;
  name: string;
  /** `Deployment gpu/operator`. */
  title: string;
  pods: Pod[];
}

const LOG_LINES = 500;
const LOG_BYTES = 512 * 1024;

const readAllPods = shared(async (evidence): Promise<Pod[]> => {
  const pods = await evidence.list<Pod>("v1", "pods", { fieldSelector: "status.phase!=Succeeded" });
  return pods.filter(({ metadata }) => !metadata.deletionTimestamp);
});

/** An operator's DaemonSets carry labels of its own choosing, so their pods are never taken for another release's. */
export const readPods = shared(async (evidence): Promise<Pod[]> => {
  const { release } = evidence.scope;
  const isOurs = (pod: Pod): boolean =>
    !release || (pod.metadata.labels?.[INSTANCE_LABEL] ?? release) === release || ownerOf(pod).kind === "DaemonSet";
  return (await readAllPods(evidence)).filter(isOurs);
});

export const readWorkloads = shared(async (evidence) => byOwner(await readPods(evidence)));
/** Other releases' too. */
export const readAllWorkloads = shared(async (evidence) => byOwner(await readAllPods(evidence)));

function byOwner(all: Pod[]): Workload[] {
  const workloads = new Map<string, Workload>();
  for (const pod of all) {
    const owner = { ...ownerOf(pod), namespace: pod.metadata.namespace ?? "" };
    const title = `${owner.kind} ${objectName({ metadata: owner })}`;
    if (!workloads.has(title)) workloads.set(title, { ...owner, title, pods: [] });
    workloads.get(title)?.pods.push(pod);
  }
  // The pod that has the most to tell comes first.
  for (const { pods } of workloads.values()) pods.sort((a, b) => trouble(b) - trouble(a));
  return [...workloads.values()];
}

export function readNodes(evidence: Evidence): Promise<Node[]> {
  return evidence.list<Node>("v1", "nodes", { namespace: "" });
}

function ownerOf({ metadata }: Pod): { kind: string; name: string } {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  const suffix = `-${metadata.labels?.["pod-template-hash"]}`;
  if (owner?.kind !== "ReplicaSet" || !owner.name.endsWith(suffix)) {
    return { kind: owner?.kind ?? "Pod", name: owner?.name ?? metadata.name };
  }
  return { kind: "Deployment", name: owner.name.slice(0, -suffix.length) };
}

function trouble(pod: Pod): number {
  return Number(!isReady(pod)) + 2 * Number(containersOf(pod).some(hasCrashed));
}

export function imageOf(pod: Pod, container: string): string {
  return specOf(pod, container)?.image ?? "";
}

export function hasCrashed(container: ContainerStatus): boolean {
  return Boolean(exitOf(container)?.exitCode);
}

/** The end of a container's log, after that of its last crash and its termination message. */
export async function readOutput(evidence: Evidence, pod: Pod, container: ContainerStatus): Promise<string> {
  const before = container.lastState?.terminated ? await readLog(evidence, pod, container, true) : "";
  const current = await readLog(evidence, pod, container, false);
  return [exitOf(container)?.message, before, current].filter(Boolean).join("\n");
}

/** Empty where it can't be read. */
export function readLog(evidence: Evidence, pod: Pod, { name }: ContainerStatus, previous: boolean): Promise<string> {
  const path = `${pathOf(resourceAt("v1", "pods"), pod.metadata)}/log`;
  const query = { container: name, previous, tailLines: LOG_LINES, limitBytes: LOG_BYTES };
  return evidence.once(`${path} ${name} ${previous}`, async () => {
    try {
      // A node that is down must not hold up the rest, and an urgent request gives up soon.
      const log = await evidence.cluster.text({ path, query, urgent: true });
      // The kubelet's own answer, with 200, for a container that has just been collected.
      return log.startsWith("unable to retrieve container logs") ? "" : log;
    } catch (error) {
      if (!isApiError(error) && !(error instanceof UnreachableError)) throw error;
      if (isApiError(error, 403)) evidence.gaps.add("no permission to get pods/log, so logs were not read");
      else if (!isApiError(error, 400, 404)) evidence.gaps.add(`a log could not be read: ${messageOf(error)}`);
      return "";
    }
  });
}
