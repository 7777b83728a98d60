import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { messageOf, StoppedError, UnreachableError } from "../cluster/errors.js";
import { LeaseClient, type Lease } from "../cluster/lease.js";
import { objectName } from "../model/kube.js";
import { Halt, OWN_LABELS, ownName, type RunContext } from "./context.js";

const DURATION_SECONDS = 15;
const RENEW_MS = 4_000;
const POLL_MS = 500;

/** Does the work while holding the release's Lease. `waited` says that another run held it meanwhile. */
export async function withLock<T>(context: RunContext, work: (waited: boolean) => Promise<T>): Promise<T> {
  const { me } = context.settings;
  const identity = `${hostname()}-${randomUUID().slice(0, 8)}`;
  const client = new LeaseClient(
    context.cluster,
    { namespace: me.namespace, name: ownName("lock", me) },
    { identity, durationSeconds: DURATION_SECONDS, labels: OWN_LABELS },
  );
  // A lock is deleted on release, so a free one takes a single request.
  const created = await client.claim(undefined);
  let held = Promise.resolve(created ?? (await waitForLock(context, client)));
  const timer = setInterval(() => {
    held = held.then((lease) => renew(context, client, lease));
  }, RENEW_MS);
  try {
    return await work(created === undefined);
  } finally {
    clearInterval(timer);
    await held;
    // One that can't be deleted expires by itself.
    await client.release("delete").catch(() => undefined);
  }
}

async function waitForLock({ cluster, progress, deadline }: RunContext, client: LeaseClient): Promise<Lease> {
  let lease = await client.read();
  if (lease) progress.say(`waiting for another run: ${lease.spec?.holderIdentity}`);
  for (; ; lease = await client.read()) {
    if (!lease || client.isClaimable(lease) || client.isPastRenewal(lease)) {
      const claimed = await client.claim(lease);
      if (claimed) return claimed;
    } else if (Date.now() > deadline) {
      const message = `${lease.spec?.holderIdentity} holds the Lease ${objectName({ metadata: client.target })}`;
      throw new Halt("failed", [{ code: "wait-timed-out", severity: "error", message }]);
    } else {
      await cluster.sleep(POLL_MS);
    }
  }
}

/** Gives the Lease to renew next time, and stops the run if another has taken it or now may. */
async function renew(context: RunContext, client: LeaseClient, held: Lease): Promise<Lease> {
  try {
    // A write whose answer was lost conflicts with its own retry.
    const lease = (await client.claim(held, { urgent: true })) ?? (await client.read({ urgent: true }));
    if (lease && client.isMine(lease)) return lease;
    context.stop(new StoppedError("another run has taken the lock"));
  } catch (error) {
    // While the server is out of reach this run writes nothing either, and its next renewal shows whether it was overtaken.
    if (!(error instanceof UnreachableError) && client.isPastRenewal(held))
      context.stop(new StoppedError(`the lock has expired, since it can't be renewed: ${messageOf(error)}`));
  }
  return held;
}
