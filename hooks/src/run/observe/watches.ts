import type { CrdSpec } from "../../model/crd.js";

/** A write to a CRD closes its watches. After the third in a row, client-go waits up to 6.4 s before it opens another. */
const RETURN_MS = 7_000;

export interface WatchState {
  isOpen: boolean;
  /** Until when a client whose watch has ended may be back. */
  mayReturnUntil: number;
}

/** Follows the watches on each version from one reading of the API server's metrics to the next. */
export class Watches {
  private readonly known = new Map<string, { counts: string; since: number }>();

  read(metrics: string, { group, names }: CrdSpec, version: string, now: number): WatchState {
    const labels = `group="${group}",resource="${names.plural}",.*verb="WATCH",version="${version}"`;
    const above0 = (metric: string): string[] =>
      metrics.match(new RegExp(`^${metric}\\{.*${labels}\\} [1-9].*`, "gm")) ?? [];
    const open = above0("apiserver_longrunning_requests");
    // A watch is counted here once it has ended, or been turned away.
    const counts = [...open, ...above0("apiserver_request_total")].join();
    const known = this.known.get(labels);
    const since = known?.counts === counts ? known.since : now;
    this.known.set(labels, { counts, since });
    return { isOpen: open.length > 0, mayReturnUntil: counts === "" ? 0 : since + RETURN_MS };
  }
}
