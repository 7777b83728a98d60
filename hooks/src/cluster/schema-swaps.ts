import { isApiError } from "./errors.js";

/** The API server swaps a CRD's schema in the background, and nothing says when it has. */
const SWAP_MS = 500;
/** How late a busy one may be. */
const LATE_MS = 15_000;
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
    return this.msLeft(crdAt(path));
  }

  /** Whether a server has refused a field because it has yet to hear of the schema that declares it. */
  isLate(path: string, error: unknown): boolean {
    const isUnknownField = isApiError(error) && /unknown field|not declared in schema/.test(error.message);
    return isUnknownField && Date.now() < (this.ends.get(crdAt(path)) ?? 0) + LATE_MS;
  }
}

function crdAt(path: string): string {
  const [, group, plural] = CUSTOM_RESOURCE.exec(path) ?? [];
  return `${plural}.${group}`;
}
