import { join } from "node:path";
import { ignoring } from "../cluster/errors.js";
import { findRevisions, openRevision, writeRevision, type StoredRevision } from "../cluster/helm-storage.js";
import { listAll } from "../cluster/list.js";
import { CRDS, pathOf } from "../cluster/paths.js";
import { joinManifest, manifestOf, objectsIn, type Rendered } from "../helm/manifest.js";
import { askHelm, crdlift, helm } from "../helm/programs.js";
import { writeFiles } from "../helm/render.js";
import { markAsHelms } from "../job/helm-ownership.js";
import type { Finding } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import { splitApiVersion, type KubeObject, type Metadata } from "../model/kube.js";
import { usableRecord } from "../model/record.js";
import { isOn, parseFlags, separate, written, type Flag } from "./arguments.js";
import { applicable, forgetBarredRollbacks, secureRevisions } from "./earlier-revisions.js";
import { crdsOf, saveCrds, SKIPPED, wasTemplated, type RevisionCrds, type Stored } from "./saved-crds.js";
import { BESIDE_HOOK, flagFor, keepCrds, report, withSession, type Session } from "./session.js";

/** `helm rollback`, between crdlift's two phases, with the CRDs of the revision that it goes to. */
export async function runRollback(args: readonly string[]): Promise<void> {
  const { own, helm: theirs } = separate(args);
  const { operands, flags } = parseFlags(theirs, await askHelm(["rollback", "--help", ...theirs]));
  const [release, revision = "0", extra] = operands;
  if (release === undefined || !/^\d+$/.test(revision) || extra !== undefined) {
    throw new InputError(
      "give a release, and a revision's number or none: helm crdlift rollback RELEASE [REVISION] [flags]",
    );
  }
  await withSession(release, flags, own, async (session) => {
    if (!isOn(flags, "--dry-run")) await forgetBarredRollbacks(session);
    await rollBack(session, Number(revision), flags);
  });
}

/** As in Helm, revision 0 is the one before the newest. */
export async function rollBack(session: Session, number: number, flags: Flag[]): Promise<void> {
  const { cluster, namespace, release } = session;
  const revisions = await findRevisions(cluster, namespace, release);
  const newest = revisions.at(-1)?.number ?? 0;
  const target = await open(session, revisions, newest && (number || newest - 1));
  const known = await crdsOf(cluster, target, !isOn(flags, "--no-hooks"));
  const { crds } = known;
  const engine = await engineFlags(session, target, known);
  report(session, await unknownCrds(session, target, revisions, known));

  const command = ["rollback", ...written(flags), "--", release, String(target.number)];
  if (isOn(flags, "--dry-run")) {
    if (engine) await crdlift(["plan", "--before-helm", ...engine], "stderr");
    return helm(command);
  }
  if (engine) await crdlift(["upgrade", "--phase=pre", "--before-helm", ...engine], "stderr");
  await keepCrds(session);
  await secureRevisions(session, { crds, chartVersion: target.content.chart?.metadata?.version });
  const [from, to] = [await open(session, revisions, newest), await open(session, revisions, target.number)];
  // Helm 3 fails on any object that only the target's manifest has.
  const returning = absentFrom(from, applicable(to), namespace);
  const widened = returning.length > 0 ? `${from.content.manifest}\n${manifestOf(returning)}` : undefined;
  await withManifest(session, to, joinManifest(applicable(to)), () =>
    withManifest(session, from, widened, () => helm(command)),
  );
  const made = (await findRevisions(cluster, namespace, release)).at(-1);
  // These are all that the target had, so its chart's files are not to be read for more.
  if (made && (crds.length > 0 || known.isSaved)) await saveCrds(cluster, made, crds, SKIPPED);
  if (engine) await crdlift(["upgrade", "--phase=post", ...engine], "stderr");
  for (const { metadata } of crds.filter(wasTemplated)) await markAsHelms(cluster, metadata.name, session);
}

async function open(session: Session, revisions: StoredRevision[], number: number): Promise<Stored> {
  const { cluster, namespace, release } = session;
  const revision = revisions.find((candidate) => candidate.number === number);
  if (revision) return { ...revision, content: await openRevision(cluster, revision) };
  const which = number > 0 ? `revision ${number}` : "revision";
  throw new InputError(`no ${which} of ${namespace}/${release} is in Helm's Secrets or ConfigMaps`);
}

/** Undefined where the target's own hooks, or nobody, has the CRDs. */
async function engineFlags(
  session: Session,
  { content }: Stored,
  { crds, hooked }: RevisionCrds,
): Promise<string[] | undefined> {
  const folder = join(session.scratch, "rollback");
  await writeFiles(folder, [["none.yaml", ""]]);
  const isGiven = session.ownFlags.some((flag) => flag.startsWith("--crds="));
  if (crds.length === 0 && !isGiven) return undefined;
  const { name, appVersion, version } = content.chart?.metadata ?? {};
  return [
    // The revision's whole chart has them all, and a second copy might differ.
    ...(isGiven ? [] : await flagFor("--crds", join(folder, "crds"), crds)),
    // With no resources to carry, those that a later revision's hook carried go back to Helm.
    hooked.length > 0 ? `--scope=${BESIDE_HOOK}` : `--resources=${join(folder, "none.yaml")}`,
    "--rollback",
    `--chart=${name}`,
    `--app-version=${appVersion || version}`,
    ...session.ownFlags,
  ];
}

/** This release's CRDs that existed in the target's time, and that it must have had from a subchart's crds/. */
async function unknownCrds(
  session: Session,
  target: Stored,
  revisions: StoredRevision[],
  { crds, hooked, isSaved }: RevisionCrds,
): Promise<Finding[]> {
  const { cluster, namespace, release, ownFlags } = session;
  const until = revisions.find(({ number }) => number > target.number)?.metadata.creationTimestamp ?? "";
  if (ownFlags.some((flag) => flag.startsWith("--crds=")) || isSaved || hooked.length > 0) return [];
  const known = crds.map(({ metadata }) => metadata.name);
  const isOurs = (metadata: Metadata): boolean =>
    usableRecord(metadata)?.owners.some((owner) => owner.release === release && owner.namespace === namespace) ?? false;
  return (await listAll(cluster, pathOf(CRDS), { metadataOnly: true }))
    .map(({ metadata }) => metadata)
    .filter(isOurs)
    .filter(({ name, creationTimestamp = "" }) => !known.includes(name) && creationTimestamp < until)
    .map(({ name }) => ({
      code: "crd-not-rolled-back",
      severity: "warning",
      crd: name,
      message: `stays as it is: revision ${target.number} does not hold it, since Helm stores no subchart's crds/`,
      remedy: "Roll back again with --crdlift-crds CHART, where CHART is that revision's.",
    }));
}

function absentFrom(revision: Stored, documents: Rendered[], namespace: string): KubeObject[] {
  const idOf = ({ apiVersion, kind, metadata }: KubeObject): string =>
    [splitApiVersion(String(apiVersion)).group, kind, metadata.namespace || namespace, metadata.name].join("/");
  const present = new Set(applicable(revision).flatMap(objectsIn).map(idOf));
  return documents.flatMap(objectsIn).filter((object) => !present.has(idOf(object)));
}

/** `helm rollback` takes no post-renderer, so a stored revision has this manifest for as long as it runs. */
async function withManifest(
  { cluster }: Session,
  revision: Stored,
  manifest: string | undefined,
  work: () => Promise<void>,
): Promise<void> {
  if (manifest === undefined || manifest === revision.content.manifest) return work();
  await writeRevision(cluster, revision, { ...revision.content, manifest });
  try {
    await work();
  } finally {
    // Helm has since changed the revision's status, or dropped it from the history.
    const content = await openRevision(cluster, revision).catch(ignoring(404));
    if (content) await writeRevision(cluster, revision, { ...content, manifest: revision.content.manifest });
  }
}
