import type { Cluster } from "../../hooks/src/cluster/cluster.js";
import type { Query } from "../../hooks/src/cluster/request.js";
import { isApiError, messageOf } from "../../hooks/src/cluster/errors.js";
import type { Metadata } from "../../hooks/src/model/kube.js";
import { log } from "./log.js";

/** A copy of a collection, kept current by a watch. */
export class Informer<T extends { metadata: Metadata }> {
  private objects = new Map<string, T>();
  private resourceVersion?: string;

  constructor(
    private readonly cluster: Cluster,
    private readonly path: string,
    private readonly query: Query = {},
  ) {}

  get items(): T[] {
    return [...this.objects.values()];
  }

  async sync(): Promise<void> {
    type List = { items: T[]; metadata: { resourceVersion: string } };
    const list = await this.cluster.request<List>({ path: this.path, query: this.query }).catch((error: unknown) => {
      throw new Error(`can't list ${this.path}: ${messageOf(error)}`, { cause: error });
    });
    this.objects = new Map(list.items.map((item) => [item.metadata.name, item]));
    this.resourceVersion = list.metadata.resourceVersion;
  }

  /** The server ends every watch of a kind when its CRD changes, so an end is routine. */
  async follow(changed: () => void): Promise<never> {
    for (; ; await this.cluster.sleep(500)) {
      try {
        if (this.resourceVersion === undefined) await this.sync().then(changed);
        await this.watch(changed);
      } catch (error) {
        this.resourceVersion = undefined;
        if (!isApiError(error, 410)) log(`watching ${this.path} again, after: ${messageOf(error)}`);
      }
    }
  }

  private async watch(changed: () => void): Promise<void> {
    const query = { ...this.query, resourceVersion: this.resourceVersion, allowWatchBookmarks: true };
    for await (const { type, object } of this.cluster.watch<T>(this.path, query)) {
      this.resourceVersion = object.metadata.resourceVersion;
      if (type === "BOOKMARK") continue;
      if (type === "DELETED") this.objects.delete(object.metadata.name);
      else this.objects.set(object.metadata.name, object);
      changed();
    }
  }
}
