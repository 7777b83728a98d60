import type { Cluster } from "../../hooks/src/cluster/cluster.js";
import { ignoring, messageOf } from "../../hooks/src/cluster/errors.js";
import { pathOf } from "../../hooks/src/cluster/paths.js";
import { digest, equal } from "../../hooks/src/model/json.js";
import type { DaemonSet, Node, Pod } from "../../hooks/src/workloads/types.js";
import * as api from "./api.js";
import { daemonSetFor } from "./daemonset.js";
import { Informer } from "./informer.js";
import { log } from "./log.js";
import { byPrecedence, nodeTerms, type Refusal } from "./placement.js";
import { statusOf } from "./status.js";

const FIELD_MANAGER = "gpu-plugin-operator";
const BATCH_MS = 250;
const RESYNC_MS = 15_000;

/** Whatever changes, every policy and pool is looked at again: there are few, and each one's nodes depend on the rest. */
export class Reconciler {
  private readonly policies: Informer<api.GpuPolicy>;
  private readonly pools: Informer<api.GpuNodePool>;
  private readonly daemonSets: Informer<DaemonSet>;
  private readonly pods: Informer<Pod>;
  private readonly nodes: Informer<Node>;
  /** By DaemonSet name: what was last sent, and the UID and generation that it left. */
  private readonly applied = new Map<string, string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly namespace: string,
  ) {
    const own = { labelSelector: api.OWNER_LABEL };
    this.policies = new Informer(cluster, pathOf(api.POLICIES));
    this.pools = new Informer(cluster, pathOf(api.POOLS));
    this.daemonSets = new Informer(cluster, pathOf(api.DAEMON_SETS, { namespace }), own);
    this.pods = new Informer(cluster, pathOf(api.PODS, { namespace }), own);
    this.nodes = new Informer(cluster, pathOf(api.NODES));
  }

  /** Fails when a kind is not served or may not be read. */
  async sync(): Promise<void> {
    await Promise.all(this.informers().map((informer) => informer.sync()));
  }

  async run(): Promise<never> {
    let due = 0;
    await this.sync();
    for (const informer of this.informers()) void informer.follow(() => (due = 0));
    for (; ; await this.cluster.sleep(BATCH_MS)) {
      if (Date.now() < due) continue;
      due = Date.now() + RESYNC_MS;
      await this.reconcileAll();
    }
  }

  private informers(): Pick<Informer<never>, "sync" | "follow">[] {
    return [this.policies, this.pools, this.daemonSets, this.pods, this.nodes];
  }

  private async reconcileAll(): Promise<void> {
    const owners = [...this.pools.items, ...this.policies.items].filter(({ metadata }) => !metadata.deletionTimestamp);
    const earlier: api.Owner[] = [];
    for (const owner of owners.sort(byPrecedence)) {
      const policy = owner.kind === "GpuPolicy" ? owner : this.policyNamed(owner.spec.policy);
      if ((owner.metadata.labels?.[api.OPERATOR_LABEL] ?? this.namespace) === this.namespace) {
        await this.reconcile(owner, this.desired(owner, policy, earlier)).catch((error: unknown) => {
          log(`${owner.kind} ${owner.metadata.name}: ${messageOf(error)}`);
        });
      }
      if (policy) earlier.push(owner);
    }
  }

  private policyNamed(name: string): api.GpuPolicy | undefined {
    return this.policies.items.find(({ metadata }) => metadata.name === name);
  }

  private desired(owner: api.Owner, policy: api.GpuPolicy | undefined, earlier: api.Owner[]): DaemonSet | Refusal {
    if (!policy) return { reason: "PolicyNotFound", message: "spec.policy names no GpuPolicy." };
    const terms = nodeTerms(owner, earlier);
    return Array.isArray(terms) ? daemonSetFor(owner, policy, terms, this.namespace) : terms;
  }

  private async reconcile(owner: api.Owner, desired: DaemonSet | Refusal): Promise<void> {
    const live = this.daemonSets.items.find(
      ({ metadata }) => metadata.labels?.[api.OWNER_LABEL] === owner.metadata.uid,
    );
    if (live && "reason" in desired) {
      await this.cluster
        .request({ method: "DELETE", path: pathOf(api.DAEMON_SETS, live.metadata) })
        .catch(ignoring(404));
    }
    const outcome = "reason" in desired ? desired : await this.apply(desired, live);
    const status = statusOf(owner, outcome, {
      pods: this.pods.items,
      nodes: this.nodes.items,
      now: this.cluster.now(),
    });
    if (equal(status, owner.status)) return;
    const { name, resourceVersion } = owner.metadata;
    const path = `${pathOf(owner.kind === "GpuPolicy" ? api.POLICIES : api.POOLS, { name })}/status`;
    // A conflict means that a newer object is on its way through the watch.
    await this.cluster
      .mergePatch(path, { metadata: { resourceVersion }, status }, { fieldManager: FIELD_MANAGER })
      .catch(ignoring(404, 409));
  }

  private async apply(desired: DaemonSet, live: DaemonSet | undefined): Promise<DaemonSet | Refusal> {
    const { name } = desired.metadata;
    const mark = ({ metadata }: DaemonSet): string => digest([desired, metadata.uid, metadata.generation]);
    if (live && this.applied.get(name) === mark(live)) return live;
    try {
      const path = pathOf(api.DAEMON_SETS, desired.metadata);
      const written = await this.cluster.apply<DaemonSet>(path, desired, { fieldManager: FIELD_MANAGER });
      this.applied.set(name, mark(written));
      log(`applied DaemonSet ${name}`);
      return written;
    } catch (error) {
      return { reason: "ApplyFailed", message: messageOf(error) };
    }
  }
}
