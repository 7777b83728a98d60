import { discover, type Discovery } from "../../cluster/discovery.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { pathOf } from "../../cluster/paths.js";
import type { VersionUse } from "../../model/observed.js";
import { firstFew, listUsers } from "../../model/users.js";
import { droppedVersions, FEW_NAMESPACES, needsRewrite, whyNoLookIsNeeded } from "../../plan/planner.js";
import type { ScannedCrd } from "../../plan/objects/types.js";
import type { DaemonSet } from "../../workloads/types.js";
import type { RunContext } from "../context.js";
import { findDependents, type Dependents } from "./dependents.js";
import type { Lookup } from "./resources.js";
import { Watches } from "./watches.js";
import { ownObjects } from "./workloads.js";

const DAEMON_SETS = { group: "apps", version: "v1", plural: "daemonsets" };
/** The garbage collector watches each kind at its preferred version, and looks for a new one every 30 s. */
const RESYNC_MS = 35_000;
/** managedFields count in whole seconds. */
const LEAST_QUIET_MS = 2_500;

interface Dropped {
  crd: ScannedCrd;
  version: string;
  key: string;
}

/** Looks for whatever still uses the versions that a release drops, wherever this run's permissions reach. */
export class VersionUsers {
  private readonly startedAt: number;
  private dependents?: { isRolledOut: boolean; found: Dependents };
  private readonly watches = new Watches();
  /** By `CRD/VERSION`: until when a client that wrote or watched a moment ago may show that it is still there. */
  private readonly quietAt = new Map<string, number>();
  /** Until when another look may tell more, by the API server's clock. */
  undecidedUntil = 0;
  /** A preview and `pre` take no version away, and so wait for no client. */
  readonly isDeciding: boolean;

  constructor(
    private readonly context: RunContext,
    private readonly lookup: Lookup,
  ) {
    this.startedAt = context.cluster.now();
    this.isDeciding = !context.settings.previews && context.settings.phase !== "pre";
  }

  /** By `CRD/VERSION`. */
  async look(crds: ScannedCrd[]): Promise<Map<string, VersionUse>> {
    const dropped = crds.flatMap((crd) =>
      (crd.scan ? droppedVersions(crd.upgrade) : [])
        .filter((version) => !crd.upgrade.conversion.unconvertible.includes(version))
        .map((version) => ({ crd, version, key: `${crd.upgrade.name}/${version}` })),
    );
    this.undecidedUntil = 0;
    if (dropped.length === 0) return new Map();
    const { cluster } = this.context;
    const [discovery, metrics, pods] = await Promise.all([
      discover(cluster),
      cluster.text({ path: "/metrics" }).catch(ignoring(403, 404)),
      this.oldPods(),
    ]);
    const dependents = await this.findDependents(discovery, dropped);
    const uses = dropped.map((at): [string, VersionUse] => {
      const lasting = joined([pods, this.writers(at), ownedBy(at, dependents)]);
      const isInDoubt = lasting.users.length === 0 && !this.staysUnseen(at, lasting);
      const use = joined([lasting, this.watchers(at, metrics, discovery, isInDoubt)]);
      if (isInDoubt && !this.staysUnseen(at, use)) this.noteDoubt(at, use);
      return [at.key, use];
    });
    // A storage switch settles for as long, and the next plan comes after that.
    if (crds.some(({ upgrade }) => needsRewrite(upgrade))) this.undecidedUntil = 0;
    return new Map(uses);
  }

  /** Before the rollout, the old operator is one of the clients. A version that an earlier run kept has none such. */
  private since({ crd }: Dropped): number | undefined {
    return this.context.history.rolledOutAt ?? (crd.upgrade.state.kind === "retaining" ? this.startedAt : undefined);
  }

  /** Whether a version stays served for want of a look, so that no wait would change anything. */
  private staysUnseen({ crd, version }: Dropped, { unseen }: VersionUse): boolean {
    return unseen.length > 0 && whyNoLookIsNeeded(crd, version, this.context.settings) === undefined;
  }

  private noteDoubt(at: Dropped, { users }: VersionUse): void {
    const since = this.since(at);
    if (since === undefined) return;
    const mayMove = at.crd.upgrade.state.kind === "retaining" ? 0 : since + RESYNC_MS;
    this.undecidedUntil = Math.max(this.undecidedUntil, users.length > 0 ? mayMove : 0, this.quietAt.get(at.key) ?? 0);
  }

  private awaitQuiet({ key }: Dropped, until: number): void {
    this.quietAt.set(key, Math.max(until, this.quietAt.get(key) ?? 0));
  }

  private writers(at: Dropped): VersionUse {
    const since = this.since(at) ?? Infinity;
    const { time = 0, by, object } = at.crd.scan?.lastWrites.get(at.version) ?? {};
    const quiet = time + Math.max(this.context.settings.settleMs, LEAST_QUIET_MS);
    if (quiet > since) this.awaitQuiet(at, Math.max(quiet, since + LEAST_QUIET_MS));
    return { users: time > since ? [`${by} has written ${object} through it since the rollout`] : [], unseen: [] };
  }

  private watchers(at: Dropped, metrics: string | undefined, { resources }: Discovery, isInDoubt: boolean): VersionUse {
    const { spec } = at.crd.upgrade.live;
    if (metrics === undefined) return { users: [], unseen: ["crdlift may not read the API server's count of watches"] };
    const now = this.context.cluster.now();
    const { isOpen, mayReturnUntil } = this.watches.read(metrics, spec, at.version, now);
    if (this.since(at) === undefined) return { users: [], unseen: [] };
    if (!isOpen) {
      const mayReturn = this.isDeciding && isInDoubt && now < mayReturnUntil;
      if (mayReturn) this.awaitQuiet(at, mayReturnUntil);
      return { users: mayReturn ? ["a client may be about to open its watch on it again"] : [], unseen: [] };
    }
    const preferred = resources.find(({ group, plural }) => group === spec.group && plural === spec.names.plural);
    return preferred?.version === at.version && at.crd.upgrade.state.kind !== "outdated"
      ? { users: [], unseen: ["it is the preferred version, so a client's watch can't be told from Kubernetes' own"] }
      : { users: ["a client has a watch open on it"], unseen: [] };
  }

  /** `post` waits for no DaemonSet. */
  private async oldPods(): Promise<VersionUse> {
    const users: string[] = [];
    try {
      for (const target of await ownObjects(this.lookup, "DaemonSet", DAEMON_SETS)) {
        const { metadata, status } = (await this.context.cluster.get<DaemonSet>(pathOf(DAEMON_SETS, target))) ?? {};
        const pods = status?.currentNumberScheduled || (status?.desiredNumberScheduled ?? 0);
        const isCurrent = (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 0);
        const old = pods - (isCurrent ? (status?.updatedNumberScheduled ?? 0) : 0);
        if (old > 0) users.push(`${old} of the ${pods} pods of the DaemonSet ${target.name} are old`);
      }
      return { users, unseen: [] };
    } catch (error) {
      if (!isApiError(error, 403)) throw error;
      return { users, unseen: ["crdlift may not read the release's DaemonSets"] };
    }
  }

  /** This can be a long read, so it is made once before the rollout and once after. */
  private async findDependents(discovery: Discovery, dropped: Dropped[]): Promise<Dependents> {
    const { cluster, history, settings } = this.context;
    const isRolledOut = history.rolledOutAt !== undefined;
    if (this.dependents?.isRolledOut === isRolledOut && this.dependents.found.failed.length === 0)
      return this.dependents.found;
    // A dependent is in its owner's namespace, unless the owner has none.
    const holders = [...new Set(dropped.flatMap(({ crd }) => [...(crd.scan?.holders ?? [])]))];
    const namespaces = holders.length > FEW_NAMESPACES || holders.includes("") ? [""] : holders;
    const found = await findDependents(cluster, discovery, { namespaces, home: settings.me.namespace });
    this.dependents = { isRolledOut, found };
    return found;
  }
}

function joined(uses: VersionUse[]): VersionUse {
  return { users: uses.flatMap(({ users }) => users), unseen: uses.flatMap(({ unseen }) => unseen) };
}

/** The garbage collector looks an owner up at the version that its dependent names, and can't once that has gone. */
function ownedBy({ crd, version }: Dropped, { byOwner, forbidden, failed }: Dependents): VersionUse {
  const { group, names } = crd.upgrade.live.spec;
  const dependents = byOwner.get(`${group}/${version} ${names.kind}`);
  const unlisted = [...new Set([...failed, ...forbidden])].sort();
  return {
    users: dependents ? [`it is named in the ownerReferences of ${listUsers(dependents)}`] : [],
    unseen: unlisted.length > 0 ? [`crdlift can't look for ownerReferences in ${firstFew(unlisted, 2)}`] : [],
  };
}
