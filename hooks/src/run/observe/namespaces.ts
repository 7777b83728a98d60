import pMap from "p-map";
import type { Cluster } from "../../cluster/cluster.js";
import { FEW_AT_ONCE } from "../pool.js";
import { namespaceState } from "./owners.js";

/** Which namespaces are gone. Each is looked up once. */
export class Namespaces {
  private readonly isMissing = new Map<string, boolean>();

  constructor(private readonly cluster: Cluster) {}

  async missing(names: readonly string[]): Promise<string[]> {
    const distinct = [...new Set(names)];
    await pMap(
      distinct.filter((name) => !this.isMissing.has(name)),
      async (name) => this.isMissing.set(name, (await namespaceState(this.cluster, name)) === "missing"),
      FEW_AT_ONCE,
    );
    return distinct.filter((name) => this.isMissing.get(name));
  }

  forgetMissing(): void {
    for (const [name, isMissing] of this.isMissing) if (isMissing) this.isMissing.delete(name);
  }
}
