import { gunzipSync, gzipSync } from "node:zlib";
import { parseJson, stringifyJson } from "../model/json.js";
import type { Metadata } from "../model/kube.js";
import type { Cluster } from "./cluster.js";
import { ignoring } from "./errors.js";
import { listAll } from "./list.js";
import { CONFIG_MAPS, pathOf, SECRETS } from "./paths.js";

export type HelmStorage = "secrets" | "configmaps";

/** One revision of a release, as the labels of its Secret or ConfigMap describe it. */
export interface StoredRevision {
  storage: HelmStorage;
  metadata: Metadata;
  number: number;
  status: string;
}

export interface HelmReleaseBody {
  manifest?: string;
  hooks?: { manifest?: string; events?: string[] }[];
  info?: { description?: string; status?: string };
  chart?: {
    metadata?: { name?: string; version?: string; appVersion?: string; dependencies?: unknown[] };
    files?: { name: string; data: string | null }[] | null;
  };
}

type Encoded = { data?: { release?: string } };

const RESOURCES = { secrets: SECRETS, configmaps: CONFIG_MAPS };
const MAX_RELEASE_BYTES = 100 * 2 ** 20;

/** Oldest first. Undefined when they may not be listed. */
export async function listRevisions(
  cluster: Cluster,
  storage: HelmStorage,
  { namespace, release }: { namespace: string; release?: string },
): Promise<StoredRevision[] | undefined> {
  // No Helm release has a name that a label can't hold.
  if (release === undefined || !/^[\w.-]{1,63}$/.test(release)) return [];
  const options = { labelSelector: `owner=helm,name=${release}`, metadataOnly: true };
  const items = await listAll(cluster, pathOf(RESOURCES[storage], { namespace }), options).catch(ignoring(403));
  return items
    ?.map(({ metadata }) => ({
      storage,
      metadata,
      number: Number(metadata.labels?.version ?? 0),
      status: metadata.labels?.status ?? "",
    }))
    .sort((a, b) => a.number - b.number);
}

/** In whichever storage has them. Those in SQL, in another namespace or behind a missing permission are not seen. */
export async function findRevisions(cluster: Cluster, namespace: string, release: string): Promise<StoredRevision[]> {
  const secrets = await listRevisions(cluster, "secrets", { namespace, release });
  return secrets?.length ? secrets : ((await listRevisions(cluster, "configmaps", { namespace, release })) ?? []);
}

/** Undefined if it has gone, and "unreadable" if it is not a Helm release that can be opened. */
export async function readRevision(
  cluster: Cluster,
  { storage, metadata }: Pick<StoredRevision, "storage" | "metadata">,
): Promise<HelmReleaseBody | "unreadable" | undefined> {
  const stored = await cluster.get<Encoded>(pathOf(RESOURCES[storage], metadata));
  try {
    return stored && (decode(stored, storage) ?? "unreadable");
  } catch {
    return "unreadable";
  }
}

/** As `readRevision`, for a caller that can't go on without it. */
export async function openRevision(cluster: Cluster, { storage, metadata }: StoredRevision): Promise<HelmReleaseBody> {
  return decode(await cluster.request<Encoded>({ path: pathOf(RESOURCES[storage], metadata) }), storage);
}

/** One that is `immutable` can't be written by a Helm that has read it earlier. */
export async function writeRevision(
  cluster: Cluster,
  revision: StoredRevision,
  body: HelmReleaseBody,
  immutable?: boolean,
): Promise<void> {
  const { storage } = revision;
  const path = pathOf(RESOURCES[storage], revision.metadata);
  const { metadata, ...stored } = await cluster.request({ path });
  const text = gzipSync(stringifyJson(body), { level: 9 }).toString("base64");
  const data = { release: storage === "secrets" ? btoa(text) : text };
  const labels = { ...metadata.labels, status: body.info?.status };
  const request = { query: { fieldManager: "helm" }, metadataOnly: "object" } as const;
  const object = { ...stored, metadata: { ...metadata, labels }, data, immutable };
  if (!stored.immutable) return void (await cluster.text({ ...request, method: "PUT", path, body: object }));
  const anew = { ...object, metadata: { ...object.metadata, resourceVersion: undefined } };
  const collection = pathOf(RESOURCES[storage], { namespace: metadata.namespace });
  const create = { ...request, method: "POST", path: collection, body: anew } as const;
  // The server looks for a namesake last, so this shows that the create will be taken.
  await cluster.text({ ...create, query: { dryRun: "All" } }).catch(ignoring(409));
  await deleteRevision(cluster, revision);
  await cluster.text(create);
}

export async function deleteRevision(cluster: Cluster, { storage, metadata }: StoredRevision): Promise<void> {
  await cluster.text({ method: "DELETE", path: pathOf(RESOURCES[storage], metadata) });
}

/** Integers stay exact, since a revision may be written back with its values. */
function decode({ data: { release = "" } = {} }: Encoded, storage: HelmStorage): HelmReleaseBody {
  const bytes = Buffer.from(storage === "secrets" ? Buffer.from(release, "base64").toString() : release, "base64");
  const json = bytes[0] === 0x1f ? gunzipSync(bytes, { maxOutputLength: MAX_RELEASE_BYTES }) : bytes;
  return parseJson(json.toString()) as HelmReleaseBody;
}
