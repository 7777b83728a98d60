import type { Cluster } from "../../cluster/cluster.js";
import { isApiError } from "../../cluster/errors.js";
import { pages, type Page } from "../../cluster/list.js";
import { pathOf, resourceOf } from "../../cluster/paths.js";
import { readableVersion, usesWebhook, type Crd } from "../../model/crd.js";
import { showWords } from "../../model/hidden.js";
import type { KubeObject } from "../../model/kube.js";
import type { DepartedCrd } from "../../model/observed.js";
import type { CrdUpgrade } from "../../plan/assess/types.js";
import { ObjectScanner } from "../../plan/planner.js";
import type { IsReplaced, ScannedCrd } from "../../plan/objects/types.js";
import { walk } from "../../schema/walk.js";
import type { RunContext } from "../context.js";

/** Each holds two pages. */
export const SCANS_AT_ONCE = { concurrency: 4 };

/** A CRD's objects. The next page is on its way while one is worked on. */
export async function* objectsOf(
  cluster: Cluster,
  { spec }: Crd,
  version: string,
  needs: "metadata" | "bodies",
): AsyncGenerator<Page<KubeObject>> {
  const metadataOnly = needs === "metadata" && !usesWebhook(spec);
  const source = pages(cluster, pathOf(resourceOf(spec, version)), { metadataOnly });
  for (let page = await source.next(); !page.done;) {
    const next = source.next();
    // If the caller stops here, nobody is left to hear of a failure.
    next.catch(() => undefined);
    yield page.value;
    page = await next;
  }
}

export async function scanObjects(
  { cluster, progress, deadline }: RunContext,
  upgrade: CrdUpgrade,
  isReplaced: IsReplaced = () => false,
): Promise<ScannedCrd> {
  const { view } = upgrade;
  if (view === undefined || view.needs === "nothing") return { upgrade };
  for (const schema of view.needs === "bodies" ? [view.old, view.target ?? {}] : [])
    walk(schema, (node) => showWords(node.enum));
  const scanner = new ObjectScanner(upgrade, view, isReplaced);
  const started = Date.now();
  let done = 0;
  try {
    for await (const { items, remaining } of objectsOf(cluster, upgrade.live, view.version, view.needs)) {
      for (const object of items) scanner.add(object);
      if (remaining !== 0 && Date.now() > deadline) return { upgrade, outOfTime: true };
      done += items.length;
      const rate = (1_000 * done) / (Date.now() - started + 1);
      progress.count({
        label: `checking ${upgrade.name}`,
        done,
        total: remaining === undefined ? undefined : done + remaining,
        rate,
      });
    }
  } catch (error) {
    if (isConversionFailure(error)) return { upgrade, unreadable: error.message };
    throw error;
  } finally {
    progress.clear();
  }
  return { upgrade, scan: scanner.result() };
}

export function isConversionFailure(error: unknown): error is Error {
  return isApiError(error) && error.code >= 429 && /conversion webhook|request to convert CR/.test(error.message);
}

/** How many objects a CRD has, and the first few; undefined when the server can't say. */
export async function countObjects(cluster: Cluster, { spec }: Crd): Promise<DepartedCrd["objects"]> {
  const version = readableVersion(spec);
  if (version === undefined) return undefined;
  const first: KubeObject["metadata"][] = [];
  try {
    for await (const { items, remaining } of pages(cluster, pathOf(resourceOf(spec, version.name)), {
      metadataOnly: true,
    })) {
      first.push(...items.map(({ metadata }) => metadata));
      if (first.length >= 500) return { count: first.length + (remaining ?? 1), first };
    }
  } catch (error) {
    if (isApiError(error, 404, 500)) return undefined;
    throw error;
  }
  return { count: first.length, first };
}
