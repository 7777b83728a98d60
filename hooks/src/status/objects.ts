import type { Cluster } from "../cluster/cluster.js";
import { isApiError, UnreachableError } from "../cluster/errors.js";
import { pages } from "../cluster/list.js";
import { readVersions } from "../cluster/read-versions.js";
import { excerpt } from "../doctor/evidence.js";
import { equal } from "../model/json.js";
import { objectName } from "../model/kube.js";
import { expand, valueAt } from "../model/path.js";
import { failures } from "../model/reading.js";
import type { Described } from "./describe.js";
import type { CrdStatus, Objects } from "./types.js";

type FirstPage = { items: unknown[] | null; metadata: { continue?: string; remainingItemCount?: number } };

const MOST_NAMED = 10;

/** The count, and who sets each kept field. Objects that can't be listed are unknown, never none. */
export async function withObjects(cluster: Cluster, crd: Described): Promise<CrdStatus> {
  const { objectsPath, searches, spec } = crd;
  let { status } = crd;
  if (!objectsPath) return { ...status, uncounted: "no version is served" };
  try {
    // With one version, the count is the same read.
    const failed = spec.versions.length > 1 ? failures(await readVersions(cluster, spec)) : [];
    if (failed.length > 0) status = { ...status, unreadable: failed.map(({ version, error }) => ({ version, error })) };
    const objects = await count(cluster, objectsPath);
    const users = await usersOf(cluster, objectsPath, searches);
    const kept = status.kept.map((entry) => ("field" in entry ? { ...entry, objects: users.get(entry.field) } : entry));
    return { ...status, objects, kept };
  } catch (error) {
    if (!isApiError(error) && !(error instanceof UnreachableError)) throw error;
    if (isApiError(error, 500))
      status.unreadable ??= status.served.map((version) => ({ version, error: excerpt(error.message) }));
    return { ...status, uncounted: isApiError(error, 403) ? "no permission to list them" : excerpt(error.message) };
  }
}

/** The server says how many follow a page of one. */
async function count(cluster: Cluster, path: string): Promise<number> {
  // Urgent, so that a dead conversion webhook costs seconds.
  const { items, metadata } = await cluster.request<FirstPage>({ path, query: { limit: 1 }, urgent: true });
  if (!metadata.continue || metadata.remainingItemCount !== undefined) {
    return (items?.length ?? 0) + (metadata.remainingItemCount ?? 0);
  }
  let total = 0;
  for await (const page of pages(cluster, path, { metadataOnly: true })) total += page.items.length;
  return total;
}

async function usersOf(cluster: Cluster, path: string, searches: Described["searches"]): Promise<Map<string, Objects>> {
  const users = new Map([...searches.keys()].map((field): [string, Objects] => [field, { count: 0, names: [] }]));
  if (searches.size === 0) return users;
  for await (const { items } of pages(cluster, path)) {
    for (const [field, { pattern, fallback }] of searches) {
      const setting = items.filter((object) =>
        expand(object, pattern).some((at) => !equal(valueAt(object, at), fallback)),
      );
      const { count = 0, names = [] } = users.get(field) ?? {};
      users.set(field, {
        count: count + setting.length,
        names: [...names, ...setting.map(objectName)].slice(0, MOST_NAMED),
      });
    }
  }
  return users;
}
