/** The API server swaps a CRD's schema in the background, and nothing says when it has. */
const SWAP_MS = 500;
const CUSTOM_RESOURCE = /^\/apis\/([^/]+)\/[^/]+\/(?:namespaces\/[^/]+\/(?=.))?([^/]+)/;

/** When each CRD that has just been written will be served by its new schema. Work on the others needn't wait for it. */
export class SchemaSwaps {
  private readonly ends = new Map<string, number>();
  private last = 0;

  begin(crd: string): void {
    this.ends.set(crd, (this.last = Date.now() + SWAP_MS));
  }

  /** Until this CRD's swap is over; with none, until all are. */
  msLeft(crd?: string): number {
    return Math.max(0, (crd === undefined ? this.last : (this.ends.get(crd) ?? 0)) - Date.now());
  }

  /** The same, for the CRD whose objects a request is about. */
  msLeftAt(path: string): number {
    const [, group, plural] = CUSTOM_RESOURCE.exec(path) ?? [];
    return this.msLeft(`${plural}.${group}`);
  }
}
