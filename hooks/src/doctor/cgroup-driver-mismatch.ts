import { pathOf, resourceAt } from "../cluster/paths.js";
import { shellWord, type Finding } from "../model/finding.js";
import { trueCondition } from "../workloads/objects.js";
import type { Node, Pod } from "../workloads/types.js";
import { excerpt, type Evidence } from "./evidence.js";
import type { Driver } from "./node/setting.js";
import { isAbout, readEvents, timeOf, type Event } from "./read/events.js";
import { readNodes, readPods } from "./read/pods.js";

type NodeState = Node & { status?: { nodeInfo?: { containerRuntimeVersion?: string } } };

/** What runc, CRI-O and Docker say, by the driver that it shows the kubelet to have. */
const SIGNS: [Driver, RegExp][] = [
  ["cgroupfs", /expected cgroupsPath to be of format|did not receive slice as parent|should be a valid slice/],
  ["cgroupfs", /kubelet cgroup driver: \W*cgroupfs\W* is different from/],
  ["systemd", /cgroupfs cgroup manager, but received systemd slice/],
  ["systemd", /kubelet cgroup driver: \W*systemd\W* is different from/],
];
const RECENT_MS = 10 * 60_000;

/** The cluster shows a mismatch only by its symptoms. node/ reads the settings themselves. */
export async function cgroupDriverMismatch(evidence: Evidence): Promise<Finding[]> {
  const nodes: NodeState[] = (await evidence.optional(readNodes(evidence))) ?? [];
  const reports = [
    ...nodes.flatMap(({ metadata, status }) =>
      (status?.conditions ?? []).map(({ message = "" }) => ({ node: metadata.name, message })),
    ),
    ...(await currentEvents(evidence, "FailedCreatePodSandBox")),
  ];
  const findings = new Map<string, Finding>();
  for (const { node, message } of reports) {
    const [kubelet] = SIGNS.find(([, sign]) => sign.test(message)) ?? [];
    if (!kubelet || findings.has(node)) continue;
    // A kubelet that has since been corrected leaves its events behind.
    if (((await kubeletDriver(evidence, node)) ?? kubelet) !== kubelet) continue;
    const runtime = kubelet === "systemd" ? "cgroupfs" : "systemd";
    findings.set(
      node,
      finding(node, "error", `the kubelet uses ${kubelet} and the runtime ${runtime}: ${excerpt(message)}`),
    );
  }
  for (const node of await nodesRecreatingSandboxes(evidence, nodes)) {
    const driver = await kubeletDriver(evidence, node);
    if (findings.has(node) || driver === "cgroupfs") continue;
    const message = `keeps re-creating sandboxes, as when the kubelet uses systemd${driver ? " (it does)" : ""} and containerd cgroupfs`;
    findings.set(node, finding(node, "warning", message));
  }
  return [...findings.values()];
}

function finding(node: string, severity: Finding["severity"], message: string): Finding {
  const remedy = `Set both to systemd. To see which file to edit, run this on ${shellWord(node)}:\ncrdlift doctor --node-root /`;
  return { code: "cgroup-driver-mismatch", severity, object: `Node ${node}`, message, remedy };
}

/** Not those of a pod that has started since, nor old ones of a pod that is gone. */
async function currentEvents(evidence: Evidence, reason: string): Promise<{ node: string; message: string }[]> {
  const events = await readEvents(evidence, reason);
  const pods = events.length > 0 ? await readPods(evidence) : [];
  return events.flatMap((event) => {
    const pod = pods.find((candidate) => isAbout(event, candidate));
    const isOver = pod ? startedAfter(pod, event) : evidence.ageMs(timeOf(event)) > RECENT_MS;
    return isOver ? [] : { node: hostOf(event) ?? pod?.spec.nodeName ?? "(unknown)", message: event.message ?? "" };
  });
}

function startedAfter({ status }: Pod, event: Event): boolean {
  const ready = trueCondition(status?.conditions, "Ready");
  return Date.parse(ready?.lastTransitionTime ?? "") > Date.parse(timeOf(event));
}

function hostOf({ source, reportingInstance }: Event): string | undefined {
  return source?.host || reportingInstance || undefined;
}

/** containerd under a systemd kubelet fails with no error at all: sandboxes start, and are soon killed. */
async function nodesRecreatingSandboxes(evidence: Evidence, nodes: NodeState[]): Promise<string[]> {
  const events = (await readEvents(evidence, "SandboxChanged")).filter(
    (event) => (event.count ?? 1) >= 3 && evidence.ageMs(timeOf(event)) < RECENT_MS,
  );
  return nodes
    .filter(({ status }) => status?.nodeInfo?.containerRuntimeVersion?.startsWith("containerd"))
    .map(({ metadata }) => metadata.name)
    .filter((name) => events.filter((event) => hostOf(event) === name).length >= 2);
}

/** Needs `get` on nodes/proxy, which the chart never asks for. */
function kubeletDriver(evidence: Evidence, node: string): Promise<string | undefined> {
  const path = `${pathOf(resourceAt("v1", "nodes"), { name: node })}/proxy/configz`;
  return evidence.once(path, () =>
    evidence.cluster.request<{ kubeletconfig?: { cgroupDriver?: string } }>({ path, urgent: true }).then(
      ({ kubeletconfig }) => kubeletconfig?.cgroupDriver,
      () => undefined,
    ),
  );
}
