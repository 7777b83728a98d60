import type { Cluster } from "../../cluster/cluster.js";
import { ignoring } from "../../cluster/errors.js";
import { listAll } from "../../cluster/list.js";
import { crdPath, CRDS, groupPath, pathOf } from "../../cluster/paths.js";
import type { Crd } from "../../model/crd.js";
import type { Metadata } from "../../model/kube.js";
import type { Observed } from "../../model/observed.js";
import { usableRecord } from "../../model/record.js";
import { isIntact } from "../../plan/course.js";
import { metadataDigest } from "../../plan/crd-write.js";
import { normaliseSpec } from "../../schema/normalise.js";
import { mapFew } from "../pool.js";

export interface ApiResource {
  name: string;
  singularName?: string;
  kind: string;
  namespaced: boolean;
  shortNames?: string[];
}

/** The cluster's CRDs. One that hasn't changed since it was last read isn't read again. */
export class CrdReader {
  /** Absent for a user who may not list CRDs. */
  listed?: Map<string, Metadata>;
  private readonly bodies = new Map<string, Crd>();

  constructor(private readonly cluster: Cluster) {}

  async refresh(): Promise<void> {
    const items = await listAll(this.cluster, pathOf(CRDS), { metadataOnly: true }).catch(ignoring(403));
    this.listed = items && new Map(items.map(({ metadata }) => [metadata.name, metadata]));
  }

  /** Whether every CRD that has been read is still as it was, and no other has come or gone. */
  async isCurrent(): Promise<boolean> {
    const before = this.listed;
    await this.refresh();
    if (before === undefined || before.size !== this.listed?.size) return false;
    return [...this.bodies.keys()].every((name) => this.cached(name) !== undefined);
  }

  /** With its spec normalised. */
  async get(name: string): Promise<Crd | undefined> {
    if (this.listed && !this.listed.has(name)) return undefined;
    const crd = this.cached(name) ?? (await readCrd(this.cluster, name));
    if (crd) this.bodies.set(name, crd);
    return crd;
  }

  /** The live CRDs that are exactly what one of these documents made, so that it needn't be parsed again. */
  async madeFrom(sourceDigests: readonly string[]): Promise<Map<string, Crd>> {
    const candidates = [...(this.listed?.values() ?? [])].filter((metadata) =>
      sourceDigests.includes(usableRecord(metadata)?.input?.source ?? ""),
    );
    const lives = await mapFew(candidates, ({ name }) => this.get(name));
    return new Map(lives.flatMap((live) => (live ? asShipped(live) : [])));
  }

  private cached(name: string): Crd | undefined {
    const crd = this.bodies.get(name);
    return crd && crd.metadata.resourceVersion === this.listed?.get(name)?.resourceVersion ? crd : undefined;
  }
}

export async function readCrd(cluster: Cluster, name: string): Promise<Crd | undefined> {
  const crd = await cluster.get<Crd>(crdPath(name));
  return crd && { ...crd, spec: normaliseSpec(crd.spec) };
}

function asShipped(live: Crd): [string, Crd][] {
  const record = usableRecord(live.metadata);
  if (!record?.input || record.stage !== "final" || record.storedAs || !isIntact(live, record)) return [];
  const pick = (kind: "labels" | "annotations"): Record<string, string> =>
    Object.fromEntries(Object.entries(live.metadata[kind] ?? {}).filter(([key]) => record[kind].includes(key)));
  const metadata = { name: live.metadata.name, labels: pick("labels"), annotations: pick("annotations") };
  if (metadataDigest(metadata) !== record.input.metadata) return [];
  return [[record.input.source, { apiVersion: live.apiVersion, kind: live.kind, metadata, spec: live.spec }]];
}

export async function servedResources(cluster: Cluster, group: string, version: string): Promise<ApiResource[]> {
  const list = await cluster.get<{ resources?: ApiResource[] }>(groupPath({ group, version }));
  return (list?.resources ?? []).filter(({ name }) => !name.includes("/"));
}

/** The names that are taken in these groups. Discovery needs no rights. */
export async function namesIn(cluster: Cluster, groups: readonly string[]): Promise<Observed["neighbours"]> {
  const found = await mapFew([...new Set(groups)], async (group) => {
    const info = await cluster.get<{ versions?: { version: string }[] }>(`/apis/${encodeURIComponent(group)}`);
    const lists = await mapFew(info?.versions ?? [], ({ version }) => servedResources(cluster, group, version));
    return [...new Map(lists.flat().map((resource) => [resource.name, resource])).values()].map(
      ({ name, singularName, kind, shortNames }) => ({
        group,
        names: { plural: name, singular: singularName, kind, shortNames },
      }),
    );
  });
  return found.flat();
}
