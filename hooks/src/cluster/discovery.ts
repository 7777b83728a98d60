import type { Cluster } from "./cluster.js";
import type { Resource } from "./paths.js";

interface Document {
  items?: {
    metadata: { name?: string };
    versions: {
      version: string;
      freshness?: string;
      resources?: { resource: string; scope: string; verbs: string[] }[];
    }[];
  }[];
}

export interface ServedResource extends Resource {
  isNamespaced: boolean;
  verbs: string[];
}

export interface Discovery {
  /** Each once, at the version that clients prefer. */
  resources: ServedResource[];
  /** The API versions whose server doesn't answer, so that their resources are unknown. */
  down: string[];
}

const AGGREGATED = ["v2", "v2beta1"]
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join();

/** Every resource of the cluster, in two requests. */
export async function discover(cluster: Cluster): Promise<Discovery> {
  const documents = await Promise.all(
    ["/api", "/apis"].map((path) => cluster.request<Document>({ path, accept: AGGREGATED })),
  );
  const byName = new Map<string, ServedResource>();
  const down: string[] = [];
  for (const { metadata, versions } of documents.flatMap(({ items = [] }) => items)) {
    const group = metadata.name ?? "";
    for (const { version, freshness, resources = [] } of versions) {
      if (freshness === "Stale") down.push(`${group}/${version}`);
      for (const { resource: plural, scope, verbs } of resources) {
        const name = `${plural}.${group}`;
        if (!byName.has(name))
          byName.set(name, { group, version, plural, isNamespaced: scope === "Namespaced", verbs });
      }
    }
  }
  return { resources: [...byName.values()], down };
}
