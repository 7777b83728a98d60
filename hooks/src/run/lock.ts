import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { ignoring, isApiError, StoppedError } from "../cluster/errors.js";
import { LEASES, pathOf } from "../cluster/paths.js";
import type { Metadata } from "../model/kube.js";
import { Halt, OWN_LABELS, ownName, type RunContext } from "./context.js";

interface Lease {
  metadata: Metadata;
  spec?: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

const DURATION_SECONDS = 15;
const RENEW_MS = 4_000;
const POLL_MS = 500;

/** Does the work while holding the release's Lease. `waited` says that another run held it meanwhile. */
export async function withLock<T>(context: RunContext, work: (waited: boolean) => Promise<T>): Promise<T> {
  const lock = new Lock(context);
  const waited = await lock.acquire();
  let renewing = Promise.resolve();
  const timer = setInterval(() => void (renewing = renewing.then(() => lock.renew())), RENEW_MS);
  try {
    return await work(waited);
  } finally {
    clearInterval(timer);
    await renewing;
    await lock.release();
  }
}

class Lock {
  private readonly holder = `${hostname()}-${randomUUID().slice(0, 8)}`;
  private readonly target: { namespace: string; name: string };
  private held?: Lease;

  constructor(private readonly context: RunContext) {
    const { me } = context.settings;
    this.target = { namespace: me.namespace, name: ownName("lock", me) };
  }

  async acquire(): Promise<boolean> {
    const { cluster, progress, deadline } = this.context;
    let seen: { version?: string; at: number } | undefined;
    let lease: Lease | undefined;
    for (;;) {
      const isFree = lease === undefined || this.isMine(lease) || this.hasLapsed(lease, seen?.at);
      if (isFree && (this.held = await this.write(lease).catch(ignoring(409, ...(lease ? [404] : []))))) {
        return seen !== undefined;
      }
      if (lease && !isFree) {
        const message = `${lease.spec?.holderIdentity} holds the Lease ${this.target.namespace}/${this.target.name}`;
        if (Date.now() > deadline) throw new Halt("failed", [{ code: "wait-timed-out", severity: "error", message }]);
        await cluster.sleep(POLL_MS);
      }
      lease = await cluster.get<Lease>(pathOf(LEASES, this.target));
      if (seen === undefined && lease) progress.say(`waiting for another run: ${lease.spec?.holderIdentity}`);
      if (!seen || seen.version !== lease?.metadata.resourceVersion) {
        seen = { version: lease?.metadata.resourceVersion, at: Date.now() };
      }
    }
  }

  /** A renewal that can't reach the server loses nothing by itself: nobody else can reach it either, as a rule. */
  async renew(): Promise<void> {
    try {
      this.held = await this.write(this.held, true);
    } catch (error) {
      if (!isApiError(error, 404, 409)) return;
      const lease = await this.read().catch(() => this.held);
      if (lease && this.isMine(lease)) this.held = lease;
      else this.context.stop(new StoppedError("another run has taken the lock"));
    }
  }

  async release(): Promise<void> {
    try {
      const lease = await this.read();
      if (!lease || !this.isMine(lease)) return;
      const body = { preconditions: { resourceVersion: lease.metadata.resourceVersion } };
      await this.context.cluster.request({ method: "DELETE", path: pathOf(LEASES, this.target), body, urgent: true });
    } catch {
      // It lapses by itself.
    }
  }

  private isMine(lease: Lease): boolean {
    return lease.spec?.holderIdentity === this.holder;
  }

  /** By the server's clock, or, should a holder's clock run ahead, by how long it has been seen unchanged. */
  private hasLapsed({ spec }: Lease, unchangedSince = Date.now()): boolean {
    const duration = (spec?.leaseDurationSeconds ?? DURATION_SECONDS) * 1_000;
    const age = this.context.cluster.now() - (Date.parse(spec?.renewTime ?? "") || 0);
    return !spec?.holderIdentity || age > duration || Date.now() - unchangedSince > duration;
  }

  private read(): Promise<Lease | undefined> {
    return this.context.cluster
      .request<Lease>({ path: pathOf(LEASES, this.target), urgent: true })
      .catch(ignoring(404));
  }

  private write(over: Lease | undefined, urgent = false): Promise<Lease> {
    const { cluster } = this.context;
    const renewTime = new Date(cluster.now()).toISOString().replace("Z", "000Z");
    const body = {
      metadata: {
        ...this.target,
        labels: OWN_LABELS,
        resourceVersion: over?.metadata.resourceVersion,
        uid: over?.metadata.uid,
      },
      spec: { holderIdentity: this.holder, leaseDurationSeconds: DURATION_SECONDS, renewTime },
    };
    const path = pathOf(LEASES, over ? this.target : { namespace: this.target.namespace });
    return cluster.request<Lease>({ method: over ? "PUT" : "POST", path, body, urgent });
  }
}
