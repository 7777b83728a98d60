/** A plain `helm rollback` runs none of crdlift's checks. So each stored revision is made safe to go back to, or impossible. */
import { ignoring } from "../cluster/errors.js";
import {
  deleteRevision,
  findRevisions,
  openRevision,
  writeRevision,
  type HelmReleaseBody,
} from "../cluster/helm-storage.js";
import { crdPath } from "../cluster/paths.js";
import { BARRIER, isBarred, withBarrier } from "../helm/barrier.js";
import { crdHooksIn } from "../helm/crd-hooks.js";
import { joinManifest, splitManifest, type Rendered } from "../helm/manifest.js";
import { partition } from "../helm/partition.js";
import { namesWebhook, storageVersion, type Crd } from "../model/crd.js";
import { equal } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { usableRecord } from "../model/record.js";
import { compareCrds } from "../schema/compare/crds.js";
import { normaliseSpec } from "../schema/normalise.js";
import { crdsOf, firstOfEach, saveCrds, type Stored } from "./saved-crds.js";
import { allowed, say, type Session } from "./session.js";

const isBarrier = ({ text }: Rendered): boolean => text.includes(`name: ${BARRIER}`);

/** What Helm is to apply of a revision. */
export function applicable({ content }: Stored): Rendered[] {
  return partition(splitManifest(content.manifest ?? "")).rest.filter((document) => !isBarrier(document));
}

export interface Coming {
  crds: KubeObject[];
  chartVersion?: string;
  /** The deployed revision's CRDs as they were before `pre`, for where Helm has stored none. */
  running?: KubeObject[];
}

/** Takes the CRDs out of each manifest, for Helm would write them. Bars a revision whose operator the coming CRDs don't suit. */
export async function secureRevisions(session: Session, coming: Coming): Promise<void> {
  const { cluster, namespace, release } = session;
  const migrates = await hasMigrations(session, coming.crds);
  const barred: number[] = [];
  let isLaterBarred = false;
  for (const stored of (await findRevisions(cluster, namespace, release)).toReversed()) {
    const revision = { ...stored, content: await openRevision(cluster, stored) };
    const { manifest = "", chart } = revision.content;
    if (isBarred(manifest)) {
      isLaterBarred = true;
      continue;
    }
    const { hooked, isSaved, ...known } = await crdsOf(cluster, revision);
    const running = stored.status === "deployed" && !isSaved ? coming.running : undefined;
    const crds = firstOfEach([
      ...known.crds,
      ...(running ?? []).filter(({ metadata }) => !hooked.includes(metadata.name)),
    ]);
    const { crds: inManifest, rest } = partition(splitManifest(manifest));
    const canStrip = (inManifest.length === 0 && !running) || (await saveCrds(cluster, stored, crds));
    // Helm stores no subchart's crds/, so a revision that it made alone is taken to be no safer than the next.
    const mayHaveMore = !isSaved && !running && hooked.length === 0;
    const isOtherChart = chart?.metadata?.version !== coming.chartVersion;
    const isUnsafe: boolean =
      (inManifest.length > 0 && !canStrip) ||
      (mayHaveMore && isLaterBarred) ||
      crds.some((crd) => isOutgrown(crd, coming.crds, migrates, isOtherChart));
    isLaterBarred ||= isUnsafe;
    if (isUnsafe) barred.unshift(stored.number);
    const kept = inManifest.length > 0 && canStrip ? joinManifest(rest) : manifest;
    const secured = isUnsafe ? withBarrier(kept) : kept;
    const hooks = coming.crds.length > 0 ? withoutCrdHooks(session, revision, rest) : revision.content.hooks;
    if (secured !== manifest || !equal(hooks, revision.content.hooks))
      await writeRevision(cluster, stored, { ...revision.content, manifest: secured, hooks });
  }
  if (barred.length > 0) say(`only \`helm crdlift rollback\` can now go back to revision ${barred.join(", ")}`);
}

/** A chart's own CRD hook may run in a rollback too, and would do so before Helm meets the barrier. */
function withoutCrdHooks(session: Session, { content: { hooks } }: Stored, rest: Rendered[]): HelmReleaseBody["hooks"] {
  if (!hooks || allowed(session).includes("own-crd-hook")) return hooks;
  const documents = hooks.map(({ manifest = "" }, i) => ({ text: manifest, source: String(i) }));
  const found = crdHooksIn([...documents, ...rest], session.release, /rollback/).map(({ source }) => Number(source));
  return hooks.map((hook, i) =>
    found.includes(i) ? { ...hook, events: hook.events?.filter((event) => !event.endsWith("rollback")) } : hook,
  );
}

async function hasMigrations({ cluster }: Session, crds: KubeObject[]): Promise<Set<string>> {
  const names = new Set<string>();
  for (const { name } of crds.map(({ metadata }) => metadata)) {
    const live = await cluster.request({ path: crdPath(name), metadataOnly: "object" }).catch(ignoring(403, 404));
    if (live && usableRecord(live.metadata)?.migrations.length) names.add(name);
  }
  return names;
}

/** Whether an operator that was made for this CRD needs more than Helm to run again. */
function isOutgrown(crd: KubeObject, coming: KubeObject[], migrates: Set<string>, isOtherChart: boolean): boolean {
  const next = coming.find(({ metadata }) => metadata.name === crd.metadata.name);
  if (next === undefined) return false;
  const isSame = equal(crd.spec, next.spec);
  if (migrates.has(crd.metadata.name)) return isOtherChart || !isSame;
  if (isSame) return false;
  const [before, after] = ([crd, next] as Crd[]).map((one) => ({ ...one, spec: normaliseSpec(one.spec) })) as [
    Crd,
    Crd,
  ];
  const names = ({ spec }: Crd): string[] => spec.versions.map(({ name }) => name);
  return (
    storageVersion(before.spec).name !== storageVersion(after.spec).name ||
    (namesWebhook(after.spec) && !equal(names(before), names(after))) ||
    compareCrds({ before: [before], after: [after] }).some(({ impact }) => impact === "breaking")
  );
}

/** Helm keeps a rollback that met the barrier as the newest revision, and would reuse its values and its manifest. */
export async function forgetBarredRollbacks({ cluster, namespace, release }: Session): Promise<void> {
  let hasDeleted = false;
  for (const stored of (await findRevisions(cluster, namespace, release)).toReversed()) {
    if (!hasDeleted && stored.status !== "failed") return;
    const content = await openRevision(cluster, stored);
    const { description = "" } = content.info ?? {};
    if (description.includes(BARRIER)) {
      await deleteRevision(cluster, stored);
      say(`revision ${stored.number} was a rollback that changed nothing, and is now deleted`);
      hasDeleted = true;
      continue;
    }
    const status = / failed: /.test(description) ? "failed" : "deployed";
    if (hasDeleted && stored.status === "superseded")
      await writeRevision(cluster, stored, { ...content, info: { ...content.info, status } });
    return;
  }
}
