import type { Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { listRevisions, type HelmStorage, type StoredRevision } from "../../cluster/helm-storage.js";
import { listAll } from "../../cluster/list.js";
import { NAMESPACES, pathOf } from "../../cluster/paths.js";
import { applicationOf, FLUX_HELM_MANAGER, kustomizationOf, toolOf, type Self } from "../../model/deployer.js";
import type { Metadata } from "../../model/kube.js";
import type { CrdRecord, Owner } from "../../model/record.js";
import { sameRelease, type Identity, type Settings } from "../../model/settings.js";
import { hookSelector, JOBS } from "../../workloads/jobs.js";
import { byCreation } from "../../workloads/objects.js";
import { HelmHistory } from "./helm.js";

interface Job {
  metadata: Metadata;
  spec: { template: { spec: { containers: { args?: string[] }[] } } };
}

/** Who this run is, and which other releases still exist. Each is looked up once. */
export class Owners {
  private readonly living = new Map<string, Promise<boolean>>();

  private constructor(
    private readonly cluster: Cluster,
    readonly self: Self,
    readonly helm: HelmHistory,
  ) {}

  static async of(cluster: Cluster, { me, helmStorageNamespace }: Settings): Promise<Owners> {
    const where = { ...me, namespace: helmStorageNamespace ?? me.namespace };
    const [secrets, configMaps, job] = await Promise.all([
      listRevisions(cluster, "secrets", where),
      listRevisions(cluster, "configmaps", where),
      newestJob(cluster, me),
    ]);
    const stored = secrets?.length ? secrets : (configMaps ?? []);
    const creator = job?.managedFields?.find((entry) => toolOf(entry) !== undefined);
    const tool = creator && toolOf(creator);
    const manager = creator?.manager === FLUX_HELM_MANAGER ? FLUX_HELM_MANAGER : "helm";
    const isHelm = tool === "Helm" || (isInstalled(stored) && tool !== "Argo CD");
    // An Application needn't have its release's name, but Argo CD marks the hook's own Job with it.
    const application = job && applicationOf(job);
    const helm = isHelm
      ? { manager, storage: stored.at(-1)?.storage, isElsewhere: where.namespace !== me.namespace }
      : undefined;
    const self = {
      ...me,
      applications: application === undefined ? [] : [application],
      // The Jobs of `inject`'s folders have Kustomizations of their own, named after the operator's.
      kustomization: job && kustomizationOf(job)?.replace(/-(?:pre|post)$/, ""),
      helm,
    };
    const mayBeHidden = tool === "Helm" || (tool === undefined && (secrets === undefined || configMaps === undefined));
    return new Owners(cluster, self, new HelmHistory(cluster, stored.length === 0 && mayBeHidden ? undefined : stored));
  }

  async others(record: CrdRecord | undefined): Promise<Owner[]> {
    const others = (record?.owners ?? []).filter((owner) => !sameRelease(owner, this.self));
    const storageOf = ({ helm, helmConfigMaps }: Owner): HelmStorage | undefined =>
      helm ? "secrets" : helmConfigMaps ? "configmaps" : undefined;
    const living = await Promise.all(others.map((owner) => this.isLiving(owner, storageOf(owner))));
    return others.filter((_, i) => living[i]);
  }

  /** One that can't be looked up counts as living. `storage` is where it is known to keep Helm revisions. */
  isLiving(owner: Identity, storage?: HelmStorage): Promise<boolean> {
    const key = `${owner.namespace}/${owner.release}/${storage}`;
    const answer = this.living.get(key) ?? this.lookUp(owner, storage);
    this.living.set(key, answer);
    return answer;
  }

  private async lookUp(owner: Identity, storage: HelmStorage | undefined): Promise<boolean> {
    if (owner.namespace === "") return true;
    if ((await namespaceState(this.cluster, owner.namespace)) !== "there") return false;
    if (storage === undefined) return true;
    const revisions = await listRevisions(this.cluster, storage, owner);
    if (revisions === undefined || isInstalled(revisions)) return true;
    return isInstalled(
      (await listRevisions(this.cluster, storage === "secrets" ? "configmaps" : "secrets", owner)) ?? [],
    );
  }
}

/** One that may not be read counts as there. */
export async function namespaceState(cluster: Cluster, name: string): Promise<"there" | "terminating" | "missing"> {
  try {
    const namespace = await cluster.get(pathOf(NAMESPACES, { name }));
    return namespace === undefined ? "missing" : namespace.metadata.deletionTimestamp ? "terminating" : "there";
  } catch (error) {
    if (isApiError(error, 403)) return "there";
    throw error;
  }
}

function isInstalled(revisions: readonly StoredRevision[]): boolean {
  return revisions.length > 0 && revisions.at(-1)?.status !== "uninstalled";
}

/** The hook's own Job says who deploys the release. */
async function newestJob(cluster: Cluster, { namespace, release }: Identity): Promise<Metadata | undefined> {
  if (release === undefined) return undefined;
  const options = { labelSelector: hookSelector() };
  const jobs = await listAll<Job>(cluster, pathOf(JOBS, { namespace }), options).catch(ignoring(403));
  return (jobs ?? [])
    .filter(({ spec }) => spec.template.spec.containers.some(({ args }) => args?.includes(`--release=${release}`)))
    .sort(byCreation)
    .at(-1)?.metadata;
}
