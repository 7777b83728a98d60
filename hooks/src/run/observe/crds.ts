import pMap from "p-map";
import type { Cluster } from "../../cluster/cluster.js";
import { ignoring } from "../../cluster/errors.js";
import { pages } from "../../cluster/list.js";
import { crdPath, CRDS, groupPath, pathOf } from "../../cluster/paths.js";
import type { Crd, CrdSpec } from "../../model/crd.js";
import type { Metadata } from "../../model/kube.js";
import type { Observed } from "../../model/observed.js";
import { RECORD_ANNOTATION, usableRecord } from "../../model/record.js";
import { normaliseSpec } from "../../schema/normalise.js";
import { isAsRecorded, metadataDigest } from "../../schema/recorded.js";
import { FEW_AT_ONCE } from "../pool.js";

export interface ApiResource {
  name: string;
  singularName?: string;
  kind: string;
  namespaced: boolean;
  shortNames?: string[];
}

/** Up to this many CRDs are asked after one by one, which is cheaper than to list everybody else's again. */
const FEW = 60;

/** The cluster's CRDs. One that hasn't changed since it was last read isn't read again. */
export class CrdReader {
  /** Only the name and the record of each. Absent for a user who may not list CRDs. */
  listed?: Map<string, Metadata>;
  private readonly bodies = new Map<string, Crd | undefined>();

  constructor(private readonly cluster: Cluster) {}

  async list(): Promise<void> {
    const listed = new Map<string, Metadata>();
    try {
      for await (const { items } of pages(this.cluster, pathOf(CRDS), { metadataOnly: true })) {
        for (const { metadata } of items) listed.set(metadata.name, slim(metadata));
      }
      this.listed = listed;
    } catch (error) {
      this.listed = ignoring(403)(error);
    }
  }

  /** Looks again at the CRDs that have been asked for. False if one of them has changed, come or gone. */
  async refresh(): Promise<boolean> {
    const { listed } = this;
    const names = [...this.bodies.keys()];
    if (listed === undefined || names.length > FEW) await this.list();
    else {
      await pMap(
        names,
        async (name) => {
          const crd = await this.cluster
            .request({ path: crdPath(name), metadataOnly: "object" })
            .catch(ignoring(403, 404));
          if (crd) listed.set(name, slim(crd.metadata));
          else if (this.bodies.get(name)) listed.delete(name);
        },
        FEW_AT_ONCE,
      );
    }
    return this.listed !== undefined && names.every((name) => this.isFresh(name));
  }

  /** With its spec normalised, and sharing what it has in common with `like`. */
  async get(name: string, like?: CrdSpec): Promise<Crd | undefined> {
    if (!this.isFresh(name)) {
      const crd =
        this.listed?.has(name) === false
          ? undefined
          : await readCrd(this.cluster, name, this.bodies.get(name)?.spec ?? like);
      if (crd) this.remember(crd);
      else this.bodies.set(name, undefined);
    }
    return this.bodies.get(name);
  }

  /** Takes a normalised CRD. A spec that is as it was stays the same object, and keeps all that was worked out from it. */
  remember(crd: Crd): void {
    const { name, uid, generation } = crd.metadata;
    const before = this.bodies.get(name);
    const isSameSpec = before?.metadata.uid === uid && before?.metadata.generation === generation;
    this.bodies.set(name, before && isSameSpec ? { ...crd, spec: before.spec } : crd);
    this.listed?.set(name, slim(crd.metadata));
  }

  /** The live CRDs that are exactly what one of these documents made, so that it needn't be parsed again. */
  async madeFrom(sourceDigests: readonly string[]): Promise<Map<string, Crd>> {
    const wanted = new Set(sourceDigests);
    const candidates = [...(this.listed?.values() ?? [])].filter((at) =>
      wanted.has(usableRecord(at)?.input?.source ?? ""),
    );
    const lives = await pMap(candidates, ({ name }) => this.get(name), FEW_AT_ONCE);
    return new Map(lives.flatMap((live) => (live ? asShipped(live) : [])));
  }

  private isFresh(name: string): boolean {
    if (this.listed === undefined || !this.bodies.has(name)) return false;
    return this.bodies.get(name)?.metadata.resourceVersion === this.listed.get(name)?.resourceVersion;
  }
}

/** A client-side apply leaves a copy of the whole CRD in its annotations. */
function slim({ name, resourceVersion, annotations }: Metadata): Metadata {
  const record = annotations?.[RECORD_ANNOTATION];
  return { name, resourceVersion, annotations: record === undefined ? undefined : { [RECORD_ANNOTATION]: record } };
}

export async function readCrd(cluster: Cluster, name: string, like?: CrdSpec): Promise<Crd | undefined> {
  const crd = await cluster.get<Crd>(crdPath(name));
  return crd && { ...crd, spec: normaliseSpec(crd.spec, like) };
}

function asShipped(live: Crd): [string, Crd][] {
  const record = usableRecord(live.metadata);
  if (!record?.input || record.stage !== "final" || record.storedAs || !isAsRecorded(live, record)) return [];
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

/** The names that are taken in these groups. Discovery needs no permission. */
export async function namesIn(cluster: Cluster, groups: readonly string[]): Promise<Observed["neighbours"]> {
  const found = await pMap(
    [...new Set(groups)],
    async (group) => {
      const info = await cluster.get<{ versions?: { version: string }[] }>(`/apis/${encodeURIComponent(group)}`);
      const lists = await pMap(
        info?.versions ?? [],
        ({ version }) => servedResources(cluster, group, version),
        FEW_AT_ONCE,
      );
      return [...new Map(lists.flat().map((resource) => [resource.name, resource])).values()].map(
        ({ name, singularName, kind, shortNames }) => ({
          group,
          names: { plural: name, singular: singularName, kind, shortNames },
        }),
      );
    },
    FEW_AT_ONCE,
  );
  return found.flat();
}
