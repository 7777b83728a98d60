import { servedVersions, type CrdSpec } from "../model/crd.js";
import { truncated } from "../model/finding.js";
import type { Reading } from "../model/reading.js";
import type { Cluster } from "./cluster.js";
import { isApiError } from "./errors.js";
import { pathOf, resourceOf } from "./paths.js";

const OBJECTS_READ = 20;

/** Rule 12: lists the first objects at each version. A list of their metadata is converted like any other. Throws a 403. */
export function readVersions(cluster: Cluster, spec: CrdSpec, versions = servedVersions(spec)): Promise<Reading[]> {
  const read = async (version: string): Promise<Reading> => {
    try {
      const { items } = await cluster.request<{ items: unknown[] | null }>({
        path: pathOf(resourceOf(spec, version)),
        query: { limit: OBJECTS_READ },
        metadataOnly: "list",
      });
      return { version, outcome: items?.length ? "read" : "empty" };
    } catch (error) {
      if (!isApiError(error) || error.code === 403) throw error;
      return { version, outcome: "failed", error: truncated(error.message, 600) };
    }
  };
  return Promise.all(versions.map(read));
}
