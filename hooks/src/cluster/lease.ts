import type { Metadata } from "../model/kube.js";
import type { Cluster } from "./cluster.js";
import { ignoring } from "./errors.js";
import { LEASES, pathOf } from "./paths.js";

export interface Lease {
  metadata: Metadata;
  spec?: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

export interface LeaseHolder {
  /** Unique to this process. */
  identity: string;
  durationSeconds: number;
  labels?: Record<string, string>;
}

/** One process's use of one Lease. Each write names the resourceVersion that was read, so only one claimant wins. */
export class LeaseClient {
  private seen = { resourceVersion: "", at: 0 };

  constructor(
    private readonly cluster: Cluster,
    readonly target: { namespace: string; name: string },
    private readonly holder: LeaseHolder,
  ) {}

  async read({ urgent = false } = {}): Promise<Lease | undefined> {
    const lease = await this.cluster.request<Lease>({ path: pathOf(LEASES, this.target), urgent }).catch(ignoring(404));
    const { resourceVersion = "" } = lease?.metadata ?? {};
    if (resourceVersion !== this.seen.resourceVersion) this.seen = { resourceVersion, at: performance.now() };
    return lease;
  }

  isMine(lease: Lease): boolean {
    return lease.spec?.holderIdentity === this.holder.identity;
  }

  /** Of the Lease as last read. Another's has expired once it has been seen unchanged for its whole duration. */
  isClaimable(lease: Lease): boolean {
    const isUnrenewed = performance.now() - this.seen.at > this.durationMs(lease);
    return !lease.spec?.holderIdentity || this.isMine(lease) || isUnrenewed;
  }

  /** Tells of a dead holder at first sight, but relies on that holder having written the server's time. */
  isPastRenewal(lease: Lease): boolean {
    return this.cluster.now() - (Date.parse(lease.spec?.renewTime ?? "") || 0) > this.durationMs(lease);
  }

  /** Creates the Lease, or takes or renews the one given. Undefined if someone else has written it meanwhile. */
  claim(current: Lease | undefined, { urgent = false } = {}): Promise<Lease | undefined> {
    const { identity, durationSeconds, labels } = this.holder;
    // A MicroTime has six decimals.
    const renewTime = new Date(this.cluster.now()).toISOString().replace("Z", "000Z");
    const body = {
      metadata: { ...current?.metadata, ...this.target, labels: { ...current?.metadata.labels, ...labels } },
      spec: { holderIdentity: identity, leaseDurationSeconds: durationSeconds, renewTime },
    };
    if (current) {
      const path = pathOf(LEASES, this.target);
      return this.cluster.request<Lease>({ method: "PUT", path, body, urgent }).catch(ignoring(404, 409));
    }
    const path = pathOf(LEASES, { namespace: this.target.namespace });
    return this.cluster.request<Lease>({ method: "POST", path, body, urgent }).catch(ignoring(409));
  }

  /** Lets a successor start at once, if the Lease is still this holder's. `clear` needs no permission to delete. */
  async release(how: "delete" | "clear"): Promise<void> {
    const lease = await this.read({ urgent: true });
    if (!lease || !this.isMine(lease)) return;
    const request = { path: pathOf(LEASES, this.target), urgent: true };
    const preconditions = { resourceVersion: lease.metadata.resourceVersion };
    if (how === "delete") await this.cluster.request({ ...request, method: "DELETE", body: { preconditions } });
    else await this.cluster.request({ ...request, method: "PUT", body: { ...lease, spec: {} } });
  }

  private durationMs({ spec }: Lease): number {
    return (spec?.leaseDurationSeconds ?? this.holder.durationSeconds) * 1_000;
  }
}
