import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Cluster } from "../../hooks/src/cluster/cluster.js";
import { ignoring, messageOf } from "../../hooks/src/cluster/errors.js";
import { LEASES, pathOf } from "../../hooks/src/cluster/paths.js";
import type { Metadata } from "../../hooks/src/model/kube.js";
import { log } from "./log.js";

interface Lease {
  metadata: Metadata;
  spec: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

const LEASE_SECONDS = 30;
const RENEW_DEADLINE_MS = 20_000;
const RETRY_MS = 2_000;

/** A lease has expired when it has not changed for its duration by this process's clock: no two clocks are compared. */
export class Election {
  private readonly identity = `${process.env.HOSTNAME ?? hostname()}_${randomUUID()}`;
  private seen = { resourceVersion: "", at: 0 };

  constructor(
    private readonly cluster: Cluster,
    private readonly lease: { namespace: string; name: string },
  ) {}

  async win(): Promise<void> {
    while (!(await this.claim())) await this.cluster.sleep(RETRY_MS);
  }

  /** Renews for ever. Calls `lost` well before anyone else may take over, even while a request hangs. */
  async hold(lost: () => void): Promise<never> {
    const deadline = setTimeout(lost, RENEW_DEADLINE_MS);
    for (;;) {
      await this.cluster.sleep(RETRY_MS);
      if (await this.claim()) deadline.refresh();
    }
  }

  /** Lets a successor start at once. */
  async resign(): Promise<void> {
    const path = pathOf(LEASES, this.lease);
    const lease = await this.cluster.request<Lease>({ path, urgent: true }).catch(ignoring(404));
    if (lease?.spec.holderIdentity !== this.identity) return;
    await this.cluster.request({ method: "PUT", path, body: { ...lease, spec: {} }, urgent: true });
  }

  private async claim(): Promise<boolean> {
    try {
      const lease = await this.cluster.get<Lease>(pathOf(LEASES, this.lease));
      if (lease && this.heldByAnother(lease)) return false;
      const renewTime = new Date().toISOString().replace("Z", "000Z");
      const spec = { holderIdentity: this.identity, leaseDurationSeconds: LEASE_SECONDS, renewTime };
      const body = {
        apiVersion: "coordination.k8s.io/v1",
        kind: "Lease",
        metadata: lease?.metadata ?? this.lease,
        spec,
      };
      const path = pathOf(LEASES, lease ? this.lease : { namespace: this.lease.namespace });
      const written = await this.cluster.request({ method: lease ? "PUT" : "POST", path, body }).catch(ignoring(409));
      return written !== undefined;
    } catch (error) {
      log(`can't claim the lease: ${messageOf(error)}`);
      return false;
    }
  }

  private heldByAnother({ metadata: { resourceVersion = "" }, spec }: Lease): boolean {
    if (resourceVersion !== this.seen.resourceVersion) this.seen = { resourceVersion, at: performance.now() };
    const expired = performance.now() - this.seen.at > (spec.leaseDurationSeconds ?? LEASE_SECONDS) * 1_000;
    return Boolean(spec.holderIdentity) && spec.holderIdentity !== this.identity && !expired;
  }
}
