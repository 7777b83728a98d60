import { groupPath } from "../cluster/paths.js";
import { splitDocuments } from "../load/text.js";
import type { Finding } from "../model/finding.js";
import { objectName, splitApiVersion, type KubeObject } from "../model/kube.js";
import { valueAt } from "../model/path.js";
import { complaintOf, type Complaint } from "./conditions.js";
import type { Evidence } from "./evidence.js";
import { readCrds } from "./read/crds.js";
import { readReleases, readRevision } from "./read/releases.js";

type Discovered = { resources?: { name: string; kind: string; namespaced: boolean }[] };

/** Other checks read these in their own ways. */
const KNOWN = /^(Deployment|StatefulSet|DaemonSet|Job|Pod|CustomResourceDefinition|APIService|Namespace)$/;

/** The conditions of whatever else a release's manifest holds, such as another project's Certificate. */
export async function releaseObjectsNotReady(evidence: Evidence): Promise<Finding[]> {
  const [release] = evidence.scope.release ? await readReleases(evidence) : [];
  if (!release || release.revisions[0].status === "uninstalled") return [];
  const covered = (await evidence.optional(readCrds(evidence)))?.map(({ metadata }) => metadata.name) ?? [];
  const findings: Finding[] = [];
  for (const { text } of splitDocuments((await readRevision(evidence, release.revisions[0])).manifest ?? "", "")) {
    const [apiVersion, kind, name, namespace = release.namespace] = headOf(text);
    if (!apiVersion || !kind || !name || KNOWN.test(kind)) continue;
    const { group, version } = splitApiVersion(apiVersion);
    const path = groupPath({ group, version });
    const read = (): Promise<Discovered | undefined> =>
      evidence.optional(evidence.cluster.request({ path, urgent: true }));
    const { resources = [] } = (await evidence.once(path, read)) ?? {};
    const resource = resources.find((other) => other.kind === kind && !other.name.includes("/"));
    const hasStatus = group.includes(".") || resources.some((other) => other.name === `${resource?.name}/status`);
    if (!resource || !hasStatus || group.startsWith("rbac.") || covered.includes(`${resource.name}.${group}`)) continue;
    const target = { name, namespace: resource.namespaced ? namespace : undefined };
    const live = await evidence.get<KubeObject>(apiVersion, resource.name, target).catch(() => {
      return void evidence.gaps.add(`the release's ${resource.name} could not be read`);
    });
    const complaint = live && (complaintOf(live, evidence.cluster.now()) ?? addressPending(live));
    if (!complaint) continue;
    const object = `${kind} ${objectName(live)}`;
    findings.push({ code: "condition-failed", severity: complaint.severity, object, message: complaint.text });
  }
  return findings;
}

/** Only its head is needed, and a manifest may hold megabytes of CRDs. */
function headOf(text: string): (string | undefined)[] {
  const value = (key: string, within: string, indent = ""): string | undefined =>
    new RegExp(`^${indent}${key}: +["']?([\\w.:/-]+)`, "m").exec(within)?.[1];
  const [, metadata = "", indent] = /^metadata:.*\n(( +).*\n?(?: .*\n?|\n)*)/m.exec(text) ?? [];
  return [
    value("apiVersion", text),
    value("kind", text),
    ...["name", "namespace"].map((key) => value(key, metadata, indent)),
  ];
}

/** It has no condition, and `helm --wait` waits for it. */
function addressPending(object: KubeObject): Complaint | undefined {
  const isPending =
    valueAt(object, ["spec", "type"]) === "LoadBalancer" && !valueAt(object, ["status", "loadBalancer", "ingress", 0]);
  return isPending ? { severity: "warning", text: "is a LoadBalancer that has no address yet" } : undefined;
}
