import type { Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { listAll } from "../../cluster/list.js";
import { NAMESPACES, pathOf } from "../../cluster/paths.js";
import { applicationOf, type Self } from "../../model/deployer.js";
import type { Metadata } from "../../model/kube.js";
import type { CrdRecord, Shipper } from "../../model/record.js";
import { sameRelease, type Identity } from "../../model/settings.js";
import { helmSecrets } from "./helm.js";

interface Job {
  metadata: Metadata;
  spec: { template: { spec: { containers: { args?: string[] }[] } } };
}

const JOBS = { group: "batch", version: "v1", plural: "jobs" };

/** Who this run is, and which other releases still exist. Each is looked up once. */
export class Owners {
  private readonly living = new Map<string, Promise<boolean>>();

  private constructor(
    private readonly cluster: Cluster,
    readonly self: Self,
    /** Of this release. Absent when they may not be listed. */
    readonly helmSecrets: Metadata[] | undefined,
  ) {}

  static async of(cluster: Cluster, me: Identity): Promise<Owners> {
    const [secrets, applications] = await Promise.all([helmSecrets(cluster, me), applicationsOf(cluster, me)]);
    return new Owners(cluster, { ...me, applications, helm: isInstalled(secrets ?? []) }, secrets);
  }

  async others(record: CrdRecord | undefined): Promise<Shipper[]> {
    const others = (record?.owners ?? []).filter((owner) => !sameRelease(owner, this.self));
    const living = await Promise.all(others.map((owner) => this.isLiving(owner)));
    return others.filter((_, i) => living[i]);
  }

  /** One that can't be looked up counts as living. */
  isLiving(owner: Identity & { helm?: boolean }): Promise<boolean> {
    const key = `${owner.namespace}/${owner.release}/${owner.helm}`;
    const answer = this.living.get(key) ?? this.lookUp(owner);
    this.living.set(key, answer);
    return answer;
  }

  private async lookUp(owner: Identity & { helm?: boolean }): Promise<boolean> {
    if (owner.namespace === "") return true;
    if (await isNamespaceGone(this.cluster, owner.namespace)) return false;
    const secrets = owner.helm ? await helmSecrets(this.cluster, owner) : undefined;
    return secrets === undefined || isInstalled(secrets);
  }
}

export async function isNamespaceGone(cluster: Cluster, name: string): Promise<boolean> {
  try {
    const namespace = await cluster.get(pathOf(NAMESPACES, { name }));
    return namespace === undefined || namespace.metadata.deletionTimestamp !== undefined;
  } catch (error) {
    if (isApiError(error, 403)) return false;
    throw error;
  }
}

function isInstalled(secrets: readonly Metadata[]): boolean {
  return secrets.length > 0 && secrets.at(-1)?.labels?.status !== "uninstalled";
}

/** An Application needn't have its release's name, but Argo CD marks the hook's own Job with it. */
async function applicationsOf(cluster: Cluster, { namespace, release }: Identity): Promise<string[]> {
  if (release === undefined) return [];
  const options = { labelSelector: "app.kubernetes.io/name=crdlift" };
  const jobs = await listAll<Job>(cluster, pathOf(JOBS, { namespace }), options).catch(ignoring(403));
  return (jobs ?? [])
    .filter(({ spec }) => spec.template.spec.containers.some(({ args }) => args?.includes(`--release=${release}`)))
    .flatMap(({ metadata }) => applicationOf(metadata) ?? []);
}
