import pMap from "p-map";
import type { Cluster } from "../../cluster/cluster.js";
import { ignoring } from "../../cluster/errors.js";
import { listAll } from "../../cluster/list.js";
import { pathOf, type Resource } from "../../cluster/paths.js";
import { deployersOf, INSTANCE_LABEL, isOurs } from "../../model/deployer.js";
import type { Metadata } from "../../model/kube.js";
import type { ObservedWorkload } from "../../model/observed.js";
import type { Workload } from "../../model/settings.js";
import type { PodSpec } from "../../workloads/types.js";
import { FEW_AT_ONCE } from "../pool.js";
import type { Lookup } from "./resources.js";

/** Never DaemonSets: one sick node must block nothing. */
export const WORKLOADS: Record<Workload["kind"], Resource> = {
  Deployment: { group: "apps", version: "v1", plural: "deployments" },
  StatefulSet: { group: "apps", version: "v1", plural: "statefulsets" },
};

const REVIEWS = { group: "authorization.k8s.io", version: "v1", plural: "localsubjectaccessreviews" };

/** Those that were named, or else the release's own. */
export async function observeWorkloads(lookup: Lookup, named: Workload[]): Promise<ObservedWorkload[]> {
  const { self } = lookup.owners;
  if (named.length > 0)
    return named.map(({ namespace = self.namespace, ...at }) => ({ ...at, namespace, isExpected: true }));
  const found = Object.entries(WORKLOADS).map(async ([kind, resource]) =>
    (await ownObjects(lookup, kind, resource)).map((at) => ({ ...at, kind: kind as Workload["kind"] })),
  );
  return (await Promise.all(found)).flat();
}

/** Those in the release's manifest, and those in its namespace that bear its marks. */
export async function ownObjects(
  { cluster, owners }: Lookup,
  kind: string,
  resource: Resource,
): Promise<Omit<ObservedWorkload, "kind">[]> {
  const { self } = owners;
  if (self.release === undefined) return [];
  // Argo CD 2 writes its Application's name over the release's.
  const names = [self.release, ...self.applications];
  const isOfRelease = (metadata: Metadata): boolean =>
    names.includes(metadata.labels?.[INSTANCE_LABEL] ?? "") || deployersOf(metadata, self).some(isOurs);
  const listed = await listAll(cluster, pathOf(resource, { namespace: self.namespace }), { metadataOnly: true });
  const all = [
    ...listed
      .filter(({ metadata }) => isOfRelease(metadata))
      .map(({ metadata: { name } }) => ({ namespace: self.namespace, name, isExpected: false })),
    ...(await owners.helm.workloads())
      .filter((object) => object.kind === kind)
      .map(({ name, namespace = self.namespace }) => ({ namespace, name, isExpected: true })),
  ];
  return [...new Map(all.map((object) => [`${object.namespace}/${object.name}`, object])).values()];
}

/**
 * A kind's operator is a workload whose ServiceAccount may watch it. If one of them can't be asked after, none is known.
 * `carried` has, by CRD, the label of the chart that its resource comes from.
 */
export async function withOperated(
  cluster: Cluster,
  namespace: string,
  workloads: ObservedWorkload[],
  carried: ReadonlyMap<string, string | undefined>,
): Promise<ObservedWorkload[]> {
  if (workloads.length < 2 || carried.size === 0) return workloads;
  const ask = async (workload: ObservedWorkload): Promise<{ chart?: string; watches: string[] }> => {
    const { metadata, spec } = await cluster.request<{ metadata: Metadata; spec: { template: { spec: PodSpec } } }>({
      path: pathOf(WORKLOADS[workload.kind], workload),
    });
    const user = `system:serviceaccount:${workload.namespace}:${spec.template.spec.serviceAccountName ?? "default"}`;
    const watches: string[] = [];
    for (const crd of carried.keys()) {
      const [resource, ...group] = crd.split(".");
      const body = {
        spec: { user, resourceAttributes: { verb: "watch", group: group.join("."), resource, namespace } },
      };
      const path = pathOf(REVIEWS, { namespace });
      const { status } = await cluster.request<{ status: { allowed: boolean } }>({ method: "POST", path, body });
      if (status.allowed) watches.push(crd);
    }
    return { chart: chartOf(metadata), watches };
  };
  const answers = await pMap(workloads, ask, FEW_AT_ONCE).catch(ignoring(403, 404));
  // NVIDIA's chart binds its operator's role to a subchart's workloads too, so one of the resource's own chart goes first.
  const operates = (chart: string | undefined, crd: string): boolean =>
    chart === carried.get(crd) ||
    !answers?.some((other) => other.watches.includes(crd) && other.chart === carried.get(crd));
  return workloads.map((workload, i) => ({
    ...workload,
    operates: answers?.[i]?.watches.filter((crd) => operates(answers[i]?.chart, crd)),
  }));
}

/** Without its version: before Helm has run, a workload still has the last release's. */
export function chartOf({ labels }: Metadata): string | undefined {
  return labels?.["helm.sh/chart"]?.replace(/-v?\d+\.\d.*/, "");
}
