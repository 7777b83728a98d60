import type { Cluster, ClusterOptions } from "../cluster/cluster.js";
import type { Target } from "../cluster/contexts.js";
import { ignoring, UnreachableError } from "../cluster/errors.js";
import { gate } from "../cluster/gate.js";
import { CRDS, pathOf } from "../cluster/paths.js";

export interface Limits extends Pick<ClusterOptions, "qps" | "readOnly"> {
  /** How many clusters are worked on at once. */
  atOnce: number;
  /** For each cluster, once its turn has come. */
  timeoutMs: number;
}

export interface Visit<T> {
  work(cluster: Cluster, context: string, stop: AbortController): Promise<T>;
  /** What stands for a cluster that did not answer, or whose work failed. */
  failed(error: unknown, context: string): T;
}

/** Waiting for a first answer takes little memory, so more clusters may do that than may be read. */
const PROBES_PER_READER = 8;
const FIRST_ANSWER_MS = 20_000;

/** Every cluster, in the order given. One that is dead never takes a reader's turn, and one that fails is one row. */
export function eachCluster<T>(targets: Target[], limits: Limits, visit: Visit<T>): Promise<T[]> {
  const { atOnce, timeoutMs, ...options } = limits;
  const [toProbe, toRead] = [gate(atOnce * PROBES_PER_READER), gate(atOnce)];
  return Promise.all(
    targets.map(async (target) => {
      const stop = new AbortController();
      try {
        const cluster = await toProbe(() =>
          within(Math.min(FIRST_ANSWER_MS, timeoutMs), () => probe(target, { ...options, signal: stop.signal })),
        );
        return await toRead(() => within(timeoutMs, () => visit.work(cluster, target.context, stop)));
      } catch (error) {
        return visit.failed(error, target.context);
      } finally {
        stop.abort();
      }
    }),
  );
}

async function probe(target: Target, options: ClusterOptions): Promise<Cluster> {
  const cluster = await target.connect(options);
  await cluster.text({ path: pathOf(CRDS), query: { limit: 1 }, metadataOnly: "list" }).catch(ignoring(403));
  // Its connection would hold memory while it waits for its turn.
  cluster.close();
  return cluster;
}

/** A race, since a credential plugin that hangs heeds no signal. */
async function within<T>(ms: number, work: () => Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new UnreachableError(`no full answer in ${ms / 1_000} s`)), ms);
  });
  try {
    return await Promise.race([work(), late]);
  } finally {
    clearTimeout(timer);
  }
}
