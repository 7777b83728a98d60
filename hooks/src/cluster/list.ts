import { parseJson } from "../model/json.js";
import { objectName, type KubeObject, type Metadata } from "../model/kube.js";
import type { Cluster } from "./cluster.js";
import { isApiError, OverflowError } from "./errors.js";

export interface ListOptions {
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
}

export interface Page<T> {
  items: T[];
  /** How many come after this page, when the server says. */
  remaining?: number;
}

interface List<T> {
  items: T[] | null;
  metadata: { continue?: string; remainingItemCount?: number };
}

/** Pages are sized in bytes, so that memory is bounded whether objects weigh 1 KB or 1 MB. */
const PAGE_BYTES = 2_000_000;
const FIRST_PAGE = 20;
const LARGEST_PAGE = 500;

/** Every object once, in the order of their keys. A 404 is thrown: it never means that there are none. */
export async function* pages<T extends { metadata: Metadata } = KubeObject>(
  cluster: Cluster,
  path: string,
  { metadataOnly, ...selectors }: ListOptions = {},
): AsyncGenerator<Page<T>> {
  let token: string | undefined;
  let limit = FIRST_PAGE;
  let last = "";
  let seenUpTo = "";
  for (;;) {
    let text: string;
    try {
      const query = { ...selectors, limit, continue: token };
      const mostBytes = limit > 1 ? 6 * PAGE_BYTES : undefined;
      text = await cluster.text({ path, query, mostBytes, metadataOnly: metadataOnly ? "list" : undefined });
    } catch (error) {
      // Small objects may be followed by large ones.
      if (error instanceof OverflowError) {
        limit = Math.ceil(limit / 8);
        continue;
      }
      if (!isApiError(error, 410) || token === undefined) throw error;
      // The snapshot has expired. The server may offer to go on in a newer one; if not, skip what has been seen.
      token = error.status.metadata?.continue || undefined;
      seenUpTo = last;
      continue;
    }
    const list = parseJson(text) as unknown as List<T>;
    const all = list.items ?? [];
    const fit = Math.floor((PAGE_BYTES * Math.max(1, all.length)) / text.length);
    limit = Math.max(1, Math.min(LARGEST_PAGE, fit));
    const items = seenUpTo ? all.filter((item) => objectName(item) > seenUpTo) : all;
    const final = items.at(-1);
    if (final) last = objectName(final);
    token = list.metadata.continue || undefined;
    yield { items, remaining: token === undefined ? 0 : list.metadata.remainingItemCount };
    if (token === undefined) return;
  }
}

/** For collections that are known to be small. */
export async function listAll<T extends { metadata: Metadata } = KubeObject>(
  cluster: Cluster,
  path: string,
  options: ListOptions = {},
): Promise<T[]> {
  const all: T[] = [];
  for await (const { items } of pages<T>(cluster, path, options)) all.push(...items);
  return all;
}
