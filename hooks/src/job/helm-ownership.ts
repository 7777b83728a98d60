/** What lets a plain `helm upgrade` take templated CRDs back into its manifest. */
import type { Cluster } from "../cluster/cluster.js";
import { ignoring, isApiError } from "../cluster/errors.js";
import { crdPath } from "../cluster/paths.js";
import { hasAnnotations, helmAnnotations, KEEP, type Release } from "./leaving-crds.js";
import { HELM_NAME } from "../model/deployer.js";
import { fieldsFrom, membersOf, withoutCollisions, type FieldPath } from "../model/field-set.js";
import type { ManagedFieldsEntry, Metadata } from "../model/kube.js";
import { usableRecord } from "../model/record.js";

export const MANAGED_BY_HELM = { "app.kubernetes.io/managed-by": "Helm" };

const CRD_API = { apiVersion: "apiextensions.k8s.io/v1", fieldsType: "FieldsV1" };

/** Helm adopts only what has its label and annotations, and Helm 4 changes only the fields that no other manager has. */
export async function markAsHelms(cluster: Cluster, name: string, release: Release): Promise<void> {
  const path = crdPath(name);
  const { metadata } = (await cluster.request({ path, metadataOnly: "object" }).catch(ignoring(404))) ?? {};
  if (!metadata || (metadata.annotations?.[HELM_NAME] && !hasAnnotations(metadata, helmAnnotations(release)))) return;
  const annotations = { ...helmAnnotations(release), ...KEEP };
  const isLabelled = Object.entries(MANAGED_BY_HELM).every(([key, value]) => metadata.labels?.[key] === value);
  const managedFields = givenToHelm(metadata);
  if (!managedFields && isLabelled && hasAnnotations(metadata, annotations)) return;
  try {
    const { resourceVersion } = metadata;
    const body = { metadata: { resourceVersion, labels: MANAGED_BY_HELM, annotations, managedFields } };
    await cluster.mergePatch(path, body, { fieldManager: "helm" });
  } catch (error) {
    if (!isApiError(error, 409)) throw error;
    await markAsHelms(cluster, name, release);
  }
}

/**
 * crdlift's share in what the chart renders goes to Helm. Undefined if it has none. The versions stay crdlift's:
 * with them, Helm 4 would write an older chart's crds/ over the schema.
 */
function givenToHelm(metadata: Metadata): ManagedFieldsEntry[] | undefined {
  const record = usableRecord(metadata);
  const isRendered = ([top, field, key]: FieldPath): boolean => {
    if (top === "f:spec") return field !== "f:versions";
    const shipped = field === "f:labels" ? record?.labels : record?.annotations;
    return shipped?.includes(key?.slice("f:".length) ?? "") ?? false;
  };
  const given: FieldPath[] = [];
  const entries = (metadata.managedFields ?? []).map((entry) => {
    if (entry.manager !== "crdlift" || entry.subresource) return entry;
    const members = membersOf(entry.fieldsV1);
    given.push(...members.filter(isRendered));
    return { ...entry, fieldsV1: fieldsFrom(members.filter((member) => !isRendered(member))) };
  });
  const helm = { ...CRD_API, manager: "helm", operation: "Apply", fieldsV1: fieldsFrom(given) };
  return given.length > 0 ? withoutCollisions([...entries, helm]) : undefined;
}
