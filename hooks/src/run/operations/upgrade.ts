import pMap from "p-map";
import { ignoring, StoppedError } from "../../cluster/errors.js";
import { readVersions } from "../../cluster/read-versions.js";
import type { AdmissionController } from "../../model/admission.js";
import { crdNameOf, sameObject } from "../../model/carried.js";
import { usesWebhook, type Crd } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import { digest } from "../../model/json.js";
import type { Observed, ObservedCrd, ObservedResources, ObservedWorkload } from "../../model/observed.js";
import { readRecord, usableRecord } from "../../model/record.js";
import type { Release, ShippedCrd } from "../../model/release.js";
import type { KubeObject } from "../../model/kube.js";
import type { CrdUpgrade, ObjectView } from "../../plan/assess/types.js";
import { assessCrds, factsNeeded, planUpgrade, recallsFor, replacedIn } from "../../plan/planner.js";
import type { IsReplaced, ScannedCrd } from "../../plan/objects/types.js";
import type { Plan } from "../../plan/step.js";
import { specDigest } from "../../schema/normalise.js";
import { isAsRecorded } from "../../schema/recorded.js";
import { RunBackup } from "../backup/run-backup.js";
import { recall } from "../backup/recall.js";
import { crdBefore } from "../backup/take.js";
import { checkReadable } from "../check-readable.js";
import type { RunContext } from "../context.js";
import { observeAdmission } from "../observe/admission.js";
import { namesIn } from "../observe/crds.js";
import { observeDeparted } from "../observe/departed.js";
import { countObjects, scanObjects, SCANS_AT_ONCE } from "../observe/objects.js";
import { Namespaces } from "../observe/namespaces.js";
import { observeResources, type Lookup } from "../observe/resources.js";
import { VersionUsers } from "../observe/version-users.js";
import { chartOf, observeWorkloads, withOperated } from "../observe/workloads.js";
import { FEW_AT_ONCE } from "../pool.js";
import { REVISIONS_UNREAD } from "../read-only.js";
import type { Operation } from "../run.js";

const CANNOT_LIST: Finding = {
  code: "forbidden",
  severity: "warning",
  message: "CRDs can't be listed, so none that has left the release is pruned",
};

/** `plan` and `upgrade`. It gathers facts as often as a run needs, and reads objects again only if they may have changed. */
export class Upgrade implements Operation {
  readonly name = "upgrade";
  readonly hasPhases = true;
  readonly backup: RunBackup;
  private readonly scans = new Map<string, { key: string; scan: ScannedCrd["scan"] }>();
  private readonly namespaces: Namespaces;
  private readonly versionUsers: VersionUsers;
  private readonly recalled = new Map<string, ObjectView["saved"]>();
  private first?: ObservedCrd[];
  private controllers?: Promise<AdmissionController[]>;
  private workloads?: Promise<ObservedWorkload[] | undefined>;
  private previousCrds?: Promise<string[]>;

  constructor(
    private readonly context: RunContext,
    private readonly lookup: Lookup,
    private readonly release: Release,
  ) {
    this.backup = new RunBackup(context, "upgrade", () => keyOf(release));
    this.namespaces = new Namespaces(context.cluster);
    this.versionUsers = new VersionUsers(context, lookup);
  }

  async plan(): Promise<Plan> {
    const { context, lookup, release } = this;
    const { cluster, settings, history } = context;
    const { self, helm } = lookup.owners;
    const shipped = new Set(release.crds.map(({ crd }) => crd.metadata.name));
    const crds = await pMap(release.crds, (crd) => this.observeCrd(crd), FEW_AT_ONCE);
    this.first ??= crds;
    const assessment = assessCrds(release, crds, { self, settings, history });
    for (const { name } of assessment.present) history.seen.add(name);
    const [departed, resources] = await Promise.all([
      observeDeparted(lookup, shipped),
      observeResources(lookup, release),
    ]);
    const { mentions, groups, hasWork } = factsNeeded(release, assessment, { departed, resources }, settings);
    const [revisions, neighbours, admission, workloads, leftBehind] = await Promise.all([
      helm.revisions(mentions),
      namesIn(cluster, groups),
      hasWork ? this.admission() : [],
      hasWork && settings.phase !== "pre" ? (this.workloads ??= this.observeWorkloads(resources)) : undefined,
      this.leftBehind(shipped),
    ]);
    const scan = (upgrade: CrdUpgrade): Promise<ScannedCrd> =>
      this.scan(upgrade, () => replacedIn(upgrade, { self, resources, revisions }, settings, history));
    const upgrades = await pMap(assessment.present, (upgrade) => this.withMemory(upgrade, revisions), SCANS_AT_ONCE);
    const { present, versionUses } = await this.scanAll(upgrades, scan);
    const missingNamespaces = await this.namespaces.missing([
      ...present.flatMap((crd) => [...(crd.scan?.namespaces.keys() ?? [])]),
      ...resources.shipped.flatMap(({ reference, live }) => (live ? [] : (reference?.namespace ?? []))),
    ]);
    const findings = lookup.crds.listed === undefined && self.release !== undefined ? [CANNOT_LIST] : [];
    if (settings.readOnly && revisions === undefined && hasWork) findings.push(REVISIONS_UNREAD);
    const facts = {
      self,
      departed,
      resources,
      revisions,
      neighbours,
      admission,
      workloads,
      versionUses,
      leftBehind,
      missingNamespaces,
      findings,
    };
    const observed: Observed = { ...facts, now: cluster.now() };
    return planUpgrade(release, { missing: assessment.missing, present }, { observed, settings, history });
  }

  refresh(disturbed: boolean): Promise<boolean> {
    if (disturbed) {
      this.scans.clear();
      this.namespaces.forgetMissing();
      // The operator that has just rolled out may have brought webhooks.
      this.controllers = undefined;
    }
    return this.lookup.crds.refresh();
  }

  admission(): Promise<AdmissionController[]> {
    return (this.controllers ??= observeAdmission(this.context.cluster));
  }

  onWritten(crd: Crd): void {
    this.lookup.crds.remember(crd);
  }

  async check(): Promise<void> {
    const outcomes = (this.first ?? []).map(async (before) => {
      const after = await this.lookup.crds.get(before.shipped.crd.metadata.name);
      return after ? [{ before, after }] : [];
    });
    await checkReadable(this.context, (await Promise.all(outcomes)).flat());
  }

  /** With what the backups, and Helm's newest revision, have of its objects. */
  private async withMemory(upgrade: CrdUpgrade, revisions: Observed["revisions"]): Promise<CrdUpgrade> {
    const { name, view, self } = upgrade;
    if (view?.migrator === undefined) return upgrade;
    const isRecalled = recallsFor(upgrade);
    if (isRecalled && !this.recalled.has(name))
      this.recalled.set(name, await recall(this.context, upgrade, isRecalled).catch(ignoring(403)));
    const manifestOf = (object: KubeObject): KubeObject | undefined =>
      revisions?.at(-1)?.objects.find((other) => sameObject(other, { ...object, ...object.metadata }, self.namespace))
        ?.manifest;
    return { ...upgrade, view: { ...view, saved: isRecalled && this.recalled.get(name), manifestOf } };
  }

  private async observeWorkloads({ shipped }: ObservedResources): Promise<ObservedWorkload[] | undefined> {
    const { cluster, settings, history } = this.context;
    const workloads = await observeWorkloads(this.lookup, settings.waitFor).catch(ignoring(403));
    if (workloads?.length === 0) history.rolledOutAt = cluster.now();
    if (workloads === undefined || settings.waitFor.length > 0) return workloads;
    const carried = shipped
      .flatMap(({ reference, object }) =>
        reference ? [[crdNameOf(reference), chartOf(object.metadata)] as const] : [],
      )
      .filter(([name]) => this.release.crds.some(({ crd }) => crd.metadata.name === name));
    return withOperated(cluster, settings.me.namespace, workloads, new Map(carried));
  }

  /** Looks again for as long as a dropped version's clients may yet show themselves, or leave. */
  private async scanAll(
    upgrades: CrdUpgrade[],
    scan: (upgrade: CrdUpgrade) => Promise<ScannedCrd>,
  ): Promise<{ present: ScannedCrd[] } & Pick<Observed, "versionUses">> {
    const { cluster, deadline } = this.context;
    const end = this.versionUsers.isDeciding ? (Date.now() + deadline) / 2 : 0;
    for (let pause = 1_000; ; pause = Math.min(2 * pause, 8_000)) {
      const present = await pMap(upgrades, scan, SCANS_AT_ONCE);
      const versionUses = await this.versionUsers.look(present);
      const left = Math.min(this.versionUsers.undecidedUntil - cluster.now(), end - Date.now());
      if (left <= 0) return { present, versionUses };
      await cluster.sleep(Math.min(pause, left));
      this.scans.clear();
    }
  }

  private async observeCrd(shipped: ShippedCrd): Promise<ObservedCrd> {
    const { context, lookup } = this;
    const live = await lookup.crds.get(shipped.crd.metadata.name, shipped.crd.spec);
    const record = live && usableRecord(live.metadata);
    const others = await lookup.owners.others(record);
    const wasReplacedMidway = live && record && record.stage !== "final" && !isAsRecorded(live, record);
    const earlier = wasReplacedMidway ? await crdBefore(context, live).catch(ignoring(403)) : undefined;
    const converted = live && usesWebhook(live.spec) ? live.spec : undefined;
    const readings = (converted && (await readVersions(context.cluster, converted).catch(ignoring(403)))) ?? [];
    return { shipped, live, others, earlier, readings };
  }

  /** By `post`, each of the release's hooks has recorded its own CRDs. The plugin has them all, and tells before Helm runs. */
  private async leftBehind(shipped: ReadonlySet<string>): Promise<Observed["leftBehind"]> {
    const { cluster, crds, owners } = this.lookup;
    const { phase, beforeHelm, rollback, me } = this.context.settings;
    const isLeft = (name: string): boolean => {
      const metadata = crds.listed?.get(name);
      return metadata !== undefined && !shipped.has(name) && readRecord(metadata) === undefined;
    };
    if (
      (phase === "pre" && !beforeHelm) ||
      rollback ||
      me.chart === undefined ||
      ![...(crds.listed?.keys() ?? [])].some(isLeft)
    )
      return [];
    const count = async (name: string): Promise<Observed["leftBehind"][number]> => {
      const live = await crds.get(name).catch(ignoring(403));
      return { name, objects: live && (await countObjects(cluster, live).catch(ignoring(403))) };
    };
    const previous = await (this.previousCrds ??= owners.helm.previousCrds(phase === "post"));
    return pMap(previous.filter(isLeft), count, FEW_AT_ONCE);
  }

  private async scan(upgrade: CrdUpgrade, isReplaced: () => IsReplaced): Promise<ScannedCrd> {
    const { name, view, fenced: live, state, bridge } = upgrade;
    if (view === undefined || view.needs === "nothing") return { upgrade };
    const specs = view.needs === "bodies" && [
      specDigest(live.spec),
      view.migrator && specDigest(bridge),
      view.migrator?.steps.length,
      view.migrator?.running,
      view.migrator && digest(view.fenced["x-kubernetes-validations"]),
    ];
    const key = digest([
      live.metadata.uid,
      state.kind,
      specs,
      usesWebhook(live.spec) && view.version,
      upgrade.conversion,
    ]);
    const known = this.scans.get(name);
    if (known?.key === key) return { upgrade, scan: known.scan };
    const result = await scanObjects(this.context, upgrade, isReplaced());
    if (result.scan) this.scans.set(name, { key, scan: result.scan });
    // Once the bridge is in place, what is left can wait for the next run. Before that, nothing has been checked.
    const isBridged = state.kind === "bridged" || state.kind === "retaining";
    if (result.outOfTime && (!isBridged || this.context.settings.phase === "pre")) {
      throw new StoppedError(`the time-out came while checking the objects of ${name}`);
    }
    return result;
  }
}

function keyOf({ crds, migrations, resources }: Release): string {
  const content = [crds.map(({ crd }) => specDigest(crd.spec)), migrations.map(({ steps }) => steps)];
  return digest([content, resources?.map(({ object }) => object)]);
}
