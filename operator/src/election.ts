import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Cluster } from "../../hooks/src/cluster/cluster.js";
import { messageOf } from "../../hooks/src/cluster/errors.js";
import { LeaseClient } from "../../hooks/src/cluster/lease.js";
import { log } from "./log.js";

const LEASE_SECONDS = 30;
const RENEW_DEADLINE_MS = 20_000;
const RETRY_MS = 2_000;

/** Leader election. It goes by this process's clock alone, so that no two clocks are compared. */
export class Election {
  private readonly client: LeaseClient;

  constructor(
    private readonly cluster: Cluster,
    lease: { namespace: string; name: string },
  ) {
    const identity = `${process.env.HOSTNAME ?? hostname()}_${randomUUID()}`;
    this.client = new LeaseClient(cluster, lease, { identity, durationSeconds: LEASE_SECONDS });
  }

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

  resign(): Promise<void> {
    return this.client.release("clear");
  }

  private async claim(): Promise<boolean> {
    try {
      const lease = await this.client.read();
      if (lease && !this.client.isClaimable(lease)) return false;
      return (await this.client.claim(lease)) !== undefined;
    } catch (error) {
      log(`can't claim the lease: ${messageOf(error)}`);
      return false;
    }
  }
}
