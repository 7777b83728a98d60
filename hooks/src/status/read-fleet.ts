import type { Cluster } from "../cluster/cluster.js";
import type { Target } from "../cluster/contexts.js";
import { UnreachableError } from "../cluster/errors.js";
import { CRDS, pathOf } from "../cluster/paths.js";
import { findingFor } from "../report/failure.js";
import { gate } from "../cluster/gate.js";
import { readCluster, type Question } from "./read-cluster.js";
import type { ClusterStatus } from "./types.js";

export interface Limits {
  /** How many clusters are read at once. */
  concurrency: number;
  /** For each cluster, once its turn has come. */
  timeoutMs: number;
}

/** Waiting for a first answer takes little memory, so more clusters may do that than may be read. */
const PROBES_PER_READER = 8;
const FIRST_ANSWER_MS = 20_000;

/** Every cluster, in the order given. One that is dead never takes a reader's turn, and one that fails is one row. */
export function readFleet(targets: Target[], question: Question, limits: Limits): Promise<ClusterStatus[]> {
  const [toProbe, toRead] = [gate(limits.concurrency * PROBES_PER_READER), gate(limits.concurrency)];
  return Promise.all(
    targets.map(async (target): Promise<ClusterStatus> => {
      const { context } = target;
      const stop = new AbortController();
      try {
        const cluster = await toProbe(() =>
          within(Math.min(FIRST_ANSWER_MS, limits.timeoutMs), () => probe(target, stop.signal)),
        );
        const crds = await toRead(() => within(limits.timeoutMs, () => readCluster(cluster, question, stop.signal)));
        return { context, crds };
      } catch (error) {
        const { code, message } = findingFor(error);
        return { context, crds: [], error: { code, message } };
      } finally {
        stop.abort();
      }
    }),
  );
}

async function probe(target: Target, signal: AbortSignal): Promise<Cluster> {
  const cluster = await target.connect(signal);
  await cluster.text({ path: pathOf(CRDS), query: { limit: 1 }, metadataOnly: "list" });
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
