import type { Cluster } from "../cluster/cluster.js";
import { ignoring, isApiError } from "../cluster/errors.js";
import { openRevision, type StoredRevision } from "../cluster/helm-storage.js";
import { listAll } from "../cluster/list.js";
import { crdPath, CRDS, pathOf } from "../cluster/paths.js";
import { splitManifest } from "../helm/manifest.js";
import { partition } from "../helm/partition.js";
import { HELM_NAME, HELM_NAMESPACE } from "../model/deployer.js";
import { shellWord, type Finding } from "../model/finding.js";
import type { Metadata } from "../model/kube.js";
import { usableRecord } from "../model/record.js";
import { sameHook, type Identity } from "../model/settings.js";
import { editRecord } from "../run/steps/write-crd.js";

export const KEEP = { "helm.sh/resource-policy": "keep" };

export type Release = { release: string; namespace: string };

export function helmAnnotations({ release, namespace }: Release): Record<string, string> {
  return { [HELM_NAME]: release, [HELM_NAMESPACE]: namespace };
}

export function hasAnnotations({ annotations }: Metadata, wanted: Record<string, string>): boolean {
  return Object.entries(wanted).every(([key, value]) => annotations?.[key] === value);
}

/** The release's CRDs that Helm would delete, with all their objects, once its manifest lacks them. */
export async function unprotectedCrds(
  cluster: Cluster,
  release: Release,
  revisions: readonly StoredRevision[],
): Promise<string[]> {
  const listed = await listAll(cluster, pathOf(CRDS), { metadataOnly: true }).catch(ignoring(403));
  const crds = listed?.map(({ metadata }) => metadata) ?? (await crdsInManifest(cluster, release, revisions));
  return crds
    .filter((metadata) => hasAnnotations(metadata, helmAnnotations(release)) && !hasAnnotations(metadata, KEEP))
    .map(({ name }) => name);
}

/** Helm needs no permission to list CRDs to delete one: it goes by the manifest of the revision that it upgrades from. */
async function crdsInManifest(
  cluster: Cluster,
  release: Release,
  revisions: readonly StoredRevision[],
): Promise<Metadata[]> {
  const ended = revisions.filter(({ status }) => !status.startsWith("pending"));
  const current = ended.findLast(({ status }) => status === "deployed") ?? ended.at(-1);
  const { manifest = "" } = current ? await openRevision(cluster, current) : {};
  const crds: Metadata[] = [];
  for (const { object } of partition(splitManifest(manifest)).crds) {
    const { name, annotations } = object.metadata;
    try {
      crds.push((await cluster.request({ path: crdPath(name), metadataOnly: "object" })).metadata);
    } catch (error) {
      if (!isApiError(error, 403, 404)) throw error;
      // One that may not be read is taken to be as Helm wrote it.
      if (error.code === 403) crds.push({ name, annotations: { ...annotations, ...helmAnnotations(release) } });
    }
  }
  return crds;
}

/** False when the permission is missing. */
export async function protect(cluster: Cluster, name: string, dryRun?: "All"): Promise<boolean> {
  const patched = cluster.mergePatch(crdPath(name), { metadata: { annotations: KEEP } }, { dryRun });
  return (await patched.catch(ignoring(403))) !== undefined;
}

/** As a CRD's name, or in the list of the CRDs that a hook has. */
export function namesCrd(manifest: string, name: string): boolean {
  const literal = name.replaceAll(".", "\\.");
  return new RegExp(`(?:^ +|\\bname"?: *["']?)${literal}(?![\\w.-])`, "m").test(manifest);
}

const keepCommand = (crd: string): string => `kubectl annotate crd ${shellWord(crd)} helm.sh/resource-policy=keep`;

export function aboutToBeDeleted(crd: string): Finding {
  const message = "has left the chart, so Helm would delete it with all its objects";
  return { code: "crd-unprotected", severity: "error", crd, message, remedy: `Keep it with: ${keepCommand(crd)}` };
}

/** Without the revision that Helm is about to apply, nothing says whether the CRD is still in it. */
export function mayBeDeleted(crd: string, { release, namespace }: Release, account: string, storage: string): Finding {
  const role = `${shellWord(`${namespace}-${release}-crdlift`)} -n ${shellWord(storage)}`;
  const remedy = [
    `Keep it with: ${keepCommand(crd)}`,
    `Or let the hook read the revisions, if they are in ${storage}. In the release's values:`,
    `  crdlift: {helmStorageNamespace: ${storage}}`,
    `kubectl create role ${role} --verb=get,list --resource=secrets`,
    `kubectl create rolebinding ${role} --role=${namespace}-${release}-crdlift --serviceaccount=${namespace}:${account}`,
  ];
  const message =
    "is Helm's, whose revisions are out of sight: if it has left the chart, Helm deletes it with all its objects";
  return { code: "crd-unprotected", severity: "error", crd, message, remedy: remedy.join("\n") };
}

/** For a release that ships no CRD any more, and so runs no upgrade. Gives the names of those that it owned. */
export async function letGo(cluster: Cluster, me: Identity): Promise<string[]> {
  const listed = (await listAll(cluster, pathOf(CRDS), { metadataOnly: true }).catch(ignoring(403))) ?? [];
  const owned = listed.filter(({ metadata }) => usableRecord(metadata)?.owners.some((owner) => sameHook(owner, me)));
  const names = owned.map(({ metadata }) => metadata.name);
  for (const name of names) {
    await editRecord(cluster, name, (record) => ({
      ...record,
      owners: record.owners.filter((owner) => !sameHook(owner, me)),
    })).catch(ignoring(403));
  }
  return names;
}
