import { crdWith } from "../../support/crd.js";
import type { Lab } from "../../support/lab.js";

const podSpec = (image: string, more: object = {}) => ({ containers: [{ name: "main", image, ...more }] });

export const ago = (minutes: number) => new Date(Date.now() - minutes * 60_000).toISOString();

export function workload(kind: string, name: string, image: string, { labels = {}, container = {}, pod = {} } = {}) {
  const template = { metadata: { labels: { app: name } }, spec: { ...podSpec(image, container), ...pod } };
  const service = kind === "StatefulSet" && { serviceName: name };
  const spec = { selector: { matchLabels: { app: name } }, template, ...service };
  return { apiVersion: "apps/v1", kind, metadata: { name, labels }, spec };
}

export function job(name: string, image: string, labels: object = {}) {
  const spec = { backoffLimit: 0, template: { spec: { ...podSpec(image), restartPolicy: "Never" } } };
  return { apiVersion: "batch/v1", kind: "Job", metadata: { name, labels }, spec };
}

/** A CRD that keeps any field. The last version is the stored one. */
export function openCrd(kind: string, group: string, versions = ["v1"], more: object = {}) {
  return crdWith({ type: "object", "x-kubernetes-preserve-unknown-fields": true }, kind, group, versions, more);
}

export function podEvent(namespace: string, pod: string, reason: string, message: string, more: object = {}) {
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: { name: `${pod}.${reason}`.toLowerCase() },
    involvedObject: { kind: "Pod", namespace, name: pod },
    lastTimestamp: new Date().toISOString(),
    reason,
    message,
    ...more,
  };
}

/** Applies objects to a namespace, which is made if it is missing, and waits for the CRDs among them. */
export async function put(lab: Lab, namespace: string, ...objects: { kind: string; metadata: { name: string } }[]) {
  const items = [{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }, ...objects];
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  await lab.kubectl(["apply", "--server-side", "-n", namespace, "-f", "-"], { input });
  const crds = objects.filter(({ kind }) => kind === "CustomResourceDefinition");
  if (crds.length === 0) return;
  const names = crds.map(({ metadata }) => `crd/${metadata.name}`);
  await lab.kubectl(["wait", "--for=jsonpath={.status.conditions[0].type}", "--timeout=2m", ...names]);
}
