/** `kubectl apply --prune` and Flux delete what has left their manifests, as the CRDs and resources that `inject` takes have. */
import type { Cluster } from "../cluster/cluster.js";
import { collectionOf } from "../cluster/discover.js";
import { ignoring, isApiError } from "../cluster/errors.js";
import { listAll } from "../cluster/list.js";
import { crdPath, CRDS, pathOf } from "../cluster/paths.js";
import { objectsIn } from "../helm/manifest.js";
import { readSources } from "../load/sources.js";
import { kustomizationOf, LAST_APPLIED } from "../model/deployer.js";
import { withoutCollisions } from "../model/field-set.js";
import { shellWord, type Finding } from "../model/finding.js";
import type { ManagedFieldsEntry, Metadata } from "../model/kube.js";
import type { HookJob } from "./hook-job.js";

const APPLY_SET = "applyset.kubernetes.io/part-of";
const FLUX_PRUNE = "kustomize.toolkit.fluxcd.io/prune";

/** The CRDs that were applied together with this release's, and that it no longer has. The hook has no permission for them. */
export async function aboutToBePruned(cluster: Cluster, { crds = [] }: HookJob): Promise<Finding[]> {
  const all = (await listAll(cluster, pathOf(CRDS), { metadataOnly: true }).catch(ignoring(403))) ?? [];
  const setOf = (metadata: Metadata): string | undefined =>
    metadata.labels?.[APPLY_SET] ??
    (metadata.annotations?.[FLUX_PRUNE] === "disabled" ? undefined : kustomizationOf(metadata));
  const sets = all.flatMap(({ metadata }) => (crds.includes(metadata.name) ? (setOf(metadata) ?? []) : []));
  return all
    .filter(({ metadata }) => !crds.includes(metadata.name) && sets.includes(setOf(metadata) ?? ""))
    .map(({ metadata: { name, labels } }) => ({
      code: "crd-unprotected",
      severity: "error",
      crd: name,
      message: "has left the manifests, so pruning would delete it with all its objects",
      remedy: `Keep it with: kubectl ${labels?.[APPLY_SET] ? `label crd ${shellWord(name)} ${APPLY_SET}-` : `annotate crd ${shellWord(name)} ${FLUX_PRUNE}=disabled`}`,
    }));
}

/** kubectl has no annotation that means "keep". It prunes what has its own marks, so those go. */
export async function takeFromKubectl(
  cluster: Cluster,
  { crds = [], namespace }: HookJob,
  folder: string,
): Promise<void> {
  // With several hooks in one release, each has permission for its own CRDs.
  for (const name of crds) await unmark(cluster, crdPath(name), false).catch(ignoring(403));
  const { resources = [] } = await readSources({ crds: [], migrations: [], resources: [folder] });
  for (const object of resources.flatMap(objectsIn)) {
    const collection = await collectionOf(cluster, object, namespace);
    if (collection) await unmark(cluster, `${collection}/${encodeURIComponent(object.metadata.name)}`, true);
  }
}

async function unmark(cluster: Cluster, path: string, inheritsFields: boolean): Promise<void> {
  const { metadata } = (await cluster.get(path)) ?? {};
  const isKubectls = ({ manager, operation, subresource }: ManagedFieldsEntry): boolean =>
    inheritsFields &&
    !subresource &&
    (manager === "kubectl-client-side-apply" || (manager === "kubectl" && operation === "Apply"));
  const { labels, annotations, managedFields = [], resourceVersion } = metadata ?? {};
  if (!labels?.[APPLY_SET] && !annotations?.[LAST_APPLIED] && !managedFields.some(isKubectls)) return;
  // An apply removes only what its own manager has set, and a field that leaves the manifest has to go.
  const inherited = managedFields.map((entry) =>
    isKubectls(entry) ? { ...entry, manager: "crdlift", operation: "Apply" } : entry,
  );
  const marks = { labels: { [APPLY_SET]: null }, annotations: { [LAST_APPLIED]: null } };
  try {
    await cluster.mergePatch(path, {
      metadata: { resourceVersion, ...marks, managedFields: withoutCollisions(inherited) },
    });
  } catch (error) {
    if (!isApiError(error, 409)) throw error;
    await unmark(cluster, path, inheritsFields);
  }
}
