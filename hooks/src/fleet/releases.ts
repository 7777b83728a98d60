import type { Release } from "../model/release.js";
import { digestOf, valuesFor, type FleetValues } from "./values.js";

interface Shared {
  values: FleetValues;
  /** The contexts that have yet to take it. */
  waiting: Set<string>;
  release?: Promise<Release>;
}

/** The release of each cluster. It is rendered once for each distinct set of values, and kept only while one needs it. */
export class Releases {
  private constructor(
    private readonly byContext: ReadonlyMap<string, Shared>,
    private readonly load: (values: FleetValues) => Promise<Release>,
  ) {}

  /** Throws on a missing file of values, or on a chart that can't be loaded at all, before any cluster is asked. */
  static async of(
    contexts: readonly string[],
    given: FleetValues,
    load: (values: FleetValues) => Promise<Release>,
  ): Promise<Releases> {
    const byDigest = new Map<string, Shared>();
    for (const context of contexts) {
      const values = valuesFor(() => context, given);
      const key = await digestOf(values);
      if (!byDigest.has(key)) byDigest.set(key, { values, waiting: new Set() });
      byDigest.get(key)?.waiting.add(context);
    }
    const all = [...byDigest.values()];
    if (all.length === 1 && all[0]) await (all[0].release = load(all[0].values));
    return new Releases(new Map(all.flatMap((shared) => [...shared.waiting].map((name) => [name, shared]))), load);
  }

  /** Clusters that share a release follow each other, so that few releases are in memory at once. */
  inOrder<T extends { context: string }>(targets: readonly T[]): T[] {
    const order = [...this.byContext.keys()];
    return targets.toSorted((a, b) => order.indexOf(a.context) - order.indexOf(b.context));
  }

  take(context: string): Promise<Release> {
    const shared = this.byContext.get(context) as Shared;
    const release = (shared.release ??= this.load(shared.values));
    this.forget(context);
    return release;
  }

  forget(context: string): void {
    const shared = this.byContext.get(context);
    shared?.waiting.delete(context);
    if (shared?.waiting.size === 0) shared.release = undefined;
  }
}
