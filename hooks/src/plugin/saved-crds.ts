/** A Helm revision holds neither a subchart's crds/ nor the CRDs that the plugin took out, and a rollback needs them. */
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import { isApiError } from "../cluster/errors.js";
import type { Cluster } from "../cluster/cluster.js";
import type { HelmReleaseBody, StoredRevision } from "../cluster/helm-storage.js";
import { pathOf, SECRETS } from "../cluster/paths.js";
import { put } from "../cluster/put.js";
import { hookedCrds, manifestOf, splitManifest } from "../helm/manifest.js";
import { objectsOf, partition } from "../helm/partition.js";
import { MANAGED_BY_HELM } from "../job/helm-ownership.js";
import { isManifestFile } from "../load/files.js";
import { gather } from "../load/gather.js";
import { LIMITS } from "../load/limits.js";
import type { KubeObject } from "../model/kube.js";
import { say } from "./session.js";

export type Stored = StoredRevision & { content: HelmReleaseBody };

export interface RevisionCrds {
  /** Those that no hook of the revision has. The ones from templates have Helm's label. */
  crds: KubeObject[];
  hooked: string[];
  isSaved: boolean;
}

const KEY = "crds.yaml.br";
/** Heads the CRDs of a revision that was deployed without its chart's crds/. */
export const SKIPPED = "# --skip-crds\n";

export function asTemplated(crd: KubeObject): KubeObject {
  return { ...crd, metadata: { ...crd.metadata, labels: { ...crd.metadata.labels, ...MANAGED_BY_HELM } } };
}

export function wasTemplated({ metadata }: KubeObject): boolean {
  return Object.entries(MANAGED_BY_HELM).every(([key, value]) => metadata.labels?.[key] === value);
}

/** From its manifest, then from the top chart's stored files, and then from what the plugin saved. */
export async function crdsOf(cluster: Cluster, revision: Stored, hooksRun = true): Promise<RevisionCrds> {
  const { number, content } = revision;
  const saved = await savedCrds(cluster, revision);
  const folders = saved?.startsWith(SKIPPED) ? /^crdlift\/crds\// : /^(?:crdlift\/)?crds\//;
  const files = (content.chart?.files ?? [])
    .filter(({ name }) => folders.test(name) && isManifestFile(name))
    .map(({ name, data }) => ({
      name: `revision ${number}/${name}`,
      path: name,
      read: () => Promise.resolve(Buffer.from(data ?? "", "base64")),
    }));
  const { crds: inManifest, rest } = partition(splitManifest(content.manifest ?? ""));
  const hooked = hooksRun ? hookedCrds(rest) : [];
  const elsewhere = objectsOf(partition([...(await gather(files)), ...splitManifest(saved ?? "")]).crds);
  const crds = firstOfEach([
    ...objectsOf(inManifest).map(asTemplated),
    ...elsewhere.filter(({ metadata }) => !hooked.includes(metadata.name)),
  ]);
  return { crds, hooked, isSaved: saved !== undefined };
}

export function firstOfEach(crds: readonly KubeObject[]): KubeObject[] {
  return crds.filter(({ metadata }, i) => crds.findIndex((other) => other.metadata.name === metadata.name) === i);
}

function targetOf({ metadata: { namespace, labels }, number }: StoredRevision): { namespace?: string; name: string } {
  return { namespace, name: `crdlift-crds.${labels?.name}.v${number}` };
}

/** As YAML documents. Undefined if none were saved. */
async function savedCrds(cluster: Cluster, revision: StoredRevision): Promise<string | undefined> {
  const secret = await cluster.get<{ data: Record<string, string> }>(pathOf(SECRETS, targetOf(revision)));
  const bytes = secret && Buffer.from(secret.data[KEY] ?? "", "base64");
  return bytes && brotliDecompressSync(bytes, { maxOutputLength: LIMITS.unpackedBytes }).toString();
}

/** The revision owns the Secret, so they go together. False if it can't be written. */
export async function saveCrds(
  cluster: Cluster,
  revision: StoredRevision,
  crds: KubeObject[],
  head = "",
): Promise<boolean> {
  const { name, uid = "" } = revision.metadata;
  const owner = { apiVersion: "v1", kind: revision.storage === "secrets" ? "Secret" : "ConfigMap", name, uid };
  const labels = { "app.kubernetes.io/managed-by": "crdlift" };
  const params = { [constants.BROTLI_PARAM_QUALITY]: 6, [constants.BROTLI_PARAM_LGWIN]: 24 };
  const data = { [KEY]: brotliCompressSync(head + manifestOf(crds), { params }).toString("base64") };
  try {
    await put(cluster, SECRETS, { metadata: { ...targetOf(revision), labels, ownerReferences: [owner] }, data });
    return true;
  } catch (error) {
    if (!isApiError(error)) throw error;
    say(
      `the CRDs of revision ${revision.number} were not saved, so a rollback to it needs --crdlift-crds: ${error.message}`,
    );
    return false;
  }
}
