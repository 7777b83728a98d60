import { join } from "node:path";
import { ignoring } from "../cluster/errors.js";
import {
  findRevisions,
  openRevision,
  writeRevision,
  type HelmReleaseBody,
  type StoredRevision,
} from "../cluster/helm-storage.js";
import { listAll } from "../cluster/list.js";
import { CRDS, pathOf } from "../cluster/paths.js";
import {
  hookedCrds,
  joinManifest,
  manifestOf,
  objectsIn,
  splitManifest,
  takeCrds,
  type Rendered,
} from "../helm/manifest.js";
import { askHelm, crdlift, helm } from "../helm/programs.js";
import { writeFiles } from "../helm/render.js";
import { isManifestFile } from "../load/files.js";
import { gather } from "../load/gather.js";
import type { Finding } from "../model/finding.js";
import { InputError } from "../model/input-error.js";
import { splitApiVersion, type KubeObject, type Metadata } from "../model/kube.js";
import { usableRecord } from "../model/record.js";
import { isOn, parseFlags, separate, written, type Flag } from "./arguments.js";
import { MANAGED_BY_HELM, markAsHelms } from "./ownership.js";
import { saveCrds, savedCrds } from "./saved-crds.js";
import { BESIDE_HOOK, crdFlags, keepCrds, report, withSession, type Session } from "./session.js";

type Stored = StoredRevision & { content: HelmReleaseBody };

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
  await withSession(release, flags, own, (session) => rollBack(session, Number(revision), flags));
}

/** As in Helm, revision 0 is the one before the newest. */
export async function rollBack(session: Session, number: number, flags: Flag[]): Promise<void> {
  const { cluster, namespace, release } = session;
  const revisions = await findRevisions(cluster, namespace, release);
  const current = await open(session, revisions, revisions.at(-1)?.number ?? 0);
  const target = await open(session, revisions, number || current.number - 1);
  const { crds: inManifest, rest } = takeCrds(splitManifest(target.content.manifest ?? ""));
  const templated = inManifest.map(({ object }) => object);
  const hooked = isOn(flags, "--no-hooks") ? [] : hookedCrds(rest);
  const others = await crdsOutsideManifest(session, target, [...hooked, ...templated.map(nameOf)]);
  const engine = await engineFlags(session, target, templated, others, hooked.length > 0);
  const known = [...hooked, ...[...templated, ...others].map(nameOf)];
  if (hooked.length === 0) report(session, await unknownCrds(session, target, revisions, known));

  const command = ["rollback", ...written(flags), "--", release, String(target.number)];
  if (isOn(flags, "--dry-run")) {
    if (engine) await crdlift(["plan", "--before-helm", ...engine], "stderr");
    return helm(command);
  }
  if (engine) await crdlift(["upgrade", "--phase=pre", "--before-helm", ...engine], "stderr");
  await keepCrds(session);
  const all = manifestOf([...templated, ...others]);
  if (templated.length > 0) await saveCrds(cluster, target, all);
  const returning = absentFrom(current, rest, namespace);
  // Helm would write the target's CRDs as they were, and Helm 3 fails on any object that only the target's manifest has.
  const withoutCrds = templated.length > 0 ? joinManifest(rest) : undefined;
  const widened = returning.length > 0 ? `${current.content.manifest}\n${manifestOf(returning)}` : undefined;
  await withManifest(session, target, withoutCrds, () => withManifest(session, current, widened, () => helm(command)));
  const newest = (await findRevisions(cluster, namespace, release)).at(-1);
  if (newest && all) await saveCrds(cluster, newest, all);
  if (engine) await crdlift(["upgrade", "--phase=post", ...engine], "stderr");
  for (const crd of [...templated, ...others.filter(wasTemplated)])
    await markAsHelms(cluster, crd, session).catch(ignoring(404));
}

async function open(session: Session, revisions: StoredRevision[], number: number): Promise<Stored> {
  const { cluster, namespace, release } = session;
  const revision = revisions.find((candidate) => candidate.number === number);
  if (revision) return { ...revision, content: await openRevision(cluster, revision) };
  const which = number > 0 ? `revision ${number}` : "revision";
  throw new InputError(`no ${which} of ${namespace}/${release} is in Helm's Secrets or ConfigMaps`);
}

/** Of the CRDs that the plugin saved, those with Helm's label came from templates. */
function wasTemplated({ metadata }: KubeObject): boolean {
  return Object.entries(MANAGED_BY_HELM).every(([key, value]) => metadata.labels?.[key] === value);
}

const nameOf = ({ metadata }: KubeObject): string => metadata.name;

/** From the top chart's stored files, and then from what the plugin saved. */
async function crdsOutsideManifest(session: Session, target: Stored, taken: string[]): Promise<KubeObject[]> {
  const files = (target.content.chart?.files ?? [])
    .filter(({ name }) => /^(?:crdlift\/)?crds\//.test(name) && isManifestFile(name))
    .map(({ name, data }) => ({
      name: `revision ${target.number}/${name}`,
      path: name,
      read: () => Promise.resolve(Buffer.from(data ?? "", "base64")),
    }));
  const saved = splitManifest((await savedCrds(session.cluster, target)) ?? "");
  const byName = new Map<string, KubeObject>();
  for (const { object } of takeCrds([...(await gather(files)), ...saved]).crds) {
    if (!taken.includes(nameOf(object)) && !byName.has(nameOf(object))) byName.set(nameOf(object), object);
  }
  return [...byName.values()];
}

/** Undefined where the target's own hooks, or nobody, has the CRDs. */
async function engineFlags(
  session: Session,
  { content }: Stored,
  templated: KubeObject[],
  others: KubeObject[],
  hasHook: boolean,
): Promise<string[] | undefined> {
  const folder = join(session.scratch, "rollback");
  await writeFiles(folder, [
    ["none.yaml", ""],
    ["crds.yaml", manifestOf(others)],
  ]);
  const isGiven = session.ownFlags.some((flag) => flag.startsWith("--crds="));
  if (templated.length + others.length === 0 && !isGiven) return undefined;
  const { name, appVersion, version } = content.chart?.metadata ?? {};
  return [
    // The revision's whole chart has them all, and a second copy might differ.
    ...(isGiven
      ? []
      : [...(await crdFlags(session, "rollback/templated", templated)), `--crds=${join(folder, "crds.yaml")}`]),
    // With no resources to carry, those that a later revision's hook carried go back to Helm.
    hasHook ? BESIDE_HOOK : `--resources=${join(folder, "none.yaml")}`,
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
  known: string[],
): Promise<Finding[]> {
  const { cluster, namespace, release, ownFlags } = session;
  const until = revisions.find(({ number }) => number > target.number)?.metadata.creationTimestamp ?? "";
  if (ownFlags.some((flag) => flag.startsWith("--crds=")) || (await savedCrds(cluster, target))) return [];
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

function absentFrom({ content }: Stored, documents: Rendered[], namespace: string): KubeObject[] {
  const idOf = ({ apiVersion, kind, metadata }: KubeObject): string =>
    [splitApiVersion(String(apiVersion)).group, kind, metadata.namespace || namespace, metadata.name].join("/");
  const present = new Set(
    takeCrds(splitManifest(content.manifest ?? ""))
      .rest.flatMap(objectsIn)
      .map(idOf),
  );
  return documents.flatMap(objectsIn).filter((object) => !present.has(idOf(object)));
}

/** `helm rollback` takes no post-renderer, so a stored revision has this manifest for as long as it runs. */
async function withManifest(
  { cluster }: Session,
  revision: Stored,
  manifest: string | undefined,
  work: () => Promise<void>,
): Promise<void> {
  if (manifest === undefined) return work();
  await writeRevision(cluster, revision, { ...revision.content, manifest });
  try {
    await work();
  } finally {
    // Helm has since changed the revision's status, or dropped it from the history.
    const content = await openRevision(cluster, revision).catch(ignoring(404));
    if (content) await writeRevision(cluster, revision, { ...content, manifest: revision.content.manifest });
  }
}
