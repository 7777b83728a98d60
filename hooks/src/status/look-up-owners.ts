import { ignoring } from "../cluster/errors.js";
import type { Evidence } from "../doctor/evidence.js";
import { currentRevision, type HelmRelease } from "../doctor/read/releases.js";
import type { Metadata } from "../model/kube.js";
import { hookSelector } from "../workloads/jobs.js";
import type { Claim } from "./owners.js";
import { installedReleases, mayHaveOtherStorage, storedChart } from "./stored-charts.js";
import type { Owner } from "./types.js";

type Contents = { metadata: Metadata; data?: { crds?: string } };

/** Whether each claim on a CRD still holds. One that can't be looked up does. */
export async function lookUpOwners(evidence: Evidence, crd: string, claims: Claim[]): Promise<Owner[]> {
  const owners: Owner[] = [];
  for (const { hasRevisions, ...owner } of claims) {
    const { tool, release } = owner;
    if (tool === "Helm" && !release) owners.push(...(await helmShippers(evidence, crd)));
    else if (!release || (tool !== "Helm" && tool !== "crdlift")) owners.push(owner);
    else if (await isGone(evidence, owner, hasRevisions)) owners.push({ ...owner, former: "is no longer installed" });
    else if (tool === "Helm") owners.push({ ...owner, ...(await inManifest(evidence, crd, owner)) });
    else owners.push({ ...owner, ...(await inContents(evidence, crd, owner)) });
  }
  return owners;
}

async function isGone(evidence: Evidence, { namespace, release }: Owner, hasRevisions = false): Promise<boolean> {
  const namespaces = await evidence.list("v1", "namespaces", { metadataOnly: true }).catch(ignoring(403));
  if (namespace && namespaces?.every(({ metadata }) => metadata.name !== namespace)) return true;
  // In any namespace, since Flux may keep the revisions outside the release's.
  const isAbsent = hasRevisions && (await installedReleases(evidence))?.every(({ name }) => name !== release);
  return isAbsent === true && !(await mayHaveOtherStorage(evidence));
}

/** Each of a chart's hooks lists its CRDs in a ConfigMap. */
async function inContents(evidence: Evidence, crd: string, { namespace, release }: Owner): Promise<Partial<Owner>> {
  const labelSelector = hookSelector(release);
  // Their names first: the hooks' code is in ConfigMaps of the same labels.
  const maps = await evidence
    .list("v1", "configmaps", { namespace, labelSelector, metadataOnly: true })
    .catch(ignoring(400, 403));
  const lists: string[] = [];
  for (const { metadata } of (maps ?? []).filter(({ metadata }) => !metadata.annotations?.["helm.sh/hook"])) {
    const list = (await evidence.optional(evidence.get<Contents>("v1", "configmaps", metadata)))?.data?.crds;
    if (list !== undefined) lists.push(list);
  }
  return lists.length > 0 && !lists.join("\n").split("\n").includes(crd)
    ? { former: "no longer has it in its chart" }
    : {};
}

/** Helm leaves a CRD that has `helm.sh/resource-policy: keep`, with its marks. */
async function inManifest(evidence: Evidence, crd: string, owner: Owner): Promise<Partial<Owner>> {
  const releases = await installedReleases(evidence);
  const release = releases?.find(({ name, namespace }) => name === owner.release && namespace === owner.namespace);
  const stored = release && (await storedChart(evidence, currentRevision(release)));
  if (!stored) return {};
  const { chart, appVersion, names } = stored;
  const isDropped = !names.has(crd) && release.revisions[0].status === "deployed";
  return isDropped ? { chart, former: "no longer has it in its chart" } : { chart, appVersion };
}

/** Helm marks nothing that it installs from crds/, so only the stored charts tell whose it is. */
async function helmShippers(evidence: Evidence, crd: string): Promise<Owner[]> {
  const releases = await installedReleases(evidence);
  if (!releases) return [{ tool: "Helm" }];
  const [current, former]: [Owner[], Owner[]] = [[], []];
  let isSure = !(await mayHaveOtherStorage(evidence));
  for (const release of releases) {
    const stored = await storedChart(evidence, currentRevision(release));
    // Helm never upgrades crds/, so the chart's version may not be the CRD's.
    if (stored?.names.has(crd))
      current.push({ ...ownerFor(release), chart: stored.chart, appVersion: stored.appVersion });
    isSure &&= stored?.hasSubcharts === false;
  }
  if (current.length > 0) return current;
  for (const release of releases) former.push(...(await earlierShipper(evidence, crd, release)));
  if (former.length > 0) return former;
  return [isSure ? { tool: "Helm", former: "installed it, and no release's chart has it now" } : { tool: "Helm" }];
}

async function earlierShipper(evidence: Evidence, crd: string, release: HelmRelease): Promise<Owner[]> {
  const current = currentRevision(release);
  const now = await storedChart(evidence, current);
  if (!now) return [];
  for (const revision of release.revisions.filter(({ number }) => number < current.number)) {
    const stored = await storedChart(evidence, revision);
    if (!stored?.names.has(crd)) continue;
    const former = `had it until revision ${revision.number}${now.hasSubcharts ? ", unless a subchart has it now" : ""}`;
    return [{ ...ownerFor(release), chart: stored.chart, appVersion: stored.appVersion, former }];
  }
  return [];
}

function ownerFor({ namespace, name }: HelmRelease): Owner {
  return { tool: "Helm", namespace, release: name };
}
