import { readRevision as readStored, type HelmReleaseBody } from "../../cluster/helm-storage.js";
import type { Metadata } from "../../model/kube.js";
import { shared, type Evidence } from "../evidence.js";

export interface Revision {
  number: number;
  status: string;
  /** When Helm last wrote it. */
  modified: string;
  secret: Metadata;
}

export interface HelmRelease {
  name: string;
  namespace: string;
  title: string;
  /** Newest first. */
  revisions: [Revision, ...Revision[]];
}

/** From the labels of Helm's Secrets, without their content. */
export const readReleases = shared(async (evidence): Promise<HelmRelease[]> => {
  const { release } = evidence.scope;
  const labelSelector = release ? `owner=helm,name=${release}` : "owner=helm";
  const releases = new Map<string, HelmRelease>();
  for (const { metadata } of await evidence.list("v1", "secrets", { labelSelector, metadataOnly: true })) {
    const { labels: { name = "", version, status = "", modifiedAt } = {}, namespace = "" } = metadata;
    const modified = new Date(Number(modifiedAt) * 1000).toJSON() ?? metadata.creationTimestamp;
    const revision = { number: Number(version), status, modified, secret: metadata };
    const title = `Release ${namespace}/${name}`;
    const known = releases.get(title);
    if (known) known.revisions.push(revision);
    else releases.set(title, { name, namespace, title, revisions: [revision] });
  }
  for (const { revisions } of releases.values()) revisions.sort((a, b) => b.number - a.number);
  return [...releases.values()];
});

export async function readRevision(evidence: Evidence, { secret }: Revision): Promise<HelmReleaseBody> {
  // Not kept with the other readings: a cluster may have hundreds, of a megabyte each.
  const body = await readStored(evidence.cluster, { storage: "secrets", metadata: secret });
  if (typeof body === "object") return body;
  evidence.gaps.add(`the Secret ${secret.namespace}/${secret.name} is not a Helm release that can be opened`);
  return {};
}

/** The one that Helm upgrades from. */
export function currentRevision({ revisions }: HelmRelease): Revision {
  return revisions.find(({ status }) => status === "deployed") ?? revisions[0];
}
