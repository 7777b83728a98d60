/** What lets a plain `helm upgrade` take templated CRDs back into its manifest. */
import type { Cluster } from "../cluster/cluster.js";
import { isApiError } from "../cluster/errors.js";
import { crdPath } from "../cluster/paths.js";
import { hasAnnotations, helmAnnotations, KEEP, type Release } from "../job/leaving-crds.js";
import { overlay } from "../load/subcharts.js";
import { HELM_NAME } from "../model/deployer.js";
import { isObject, type JsonObject } from "../model/json.js";
import type { KubeObject, ManagedFieldsEntry, Metadata } from "../model/kube.js";

export const MANAGED_BY_HELM = { "app.kubernetes.io/managed-by": "Helm" };

/** Helm adopts only what has its annotations, and Helm 4 changes only the fields that no other manager has. */
export async function markAsHelms(cluster: Cluster, crd: KubeObject, release: Release): Promise<void> {
  const path = crdPath(crd.metadata.name);
  const { metadata } = await cluster.request<{ metadata: Metadata }>({ path, metadataOnly: "object" });
  const isAnothers = metadata.annotations?.[HELM_NAME] && !hasAnnotations(metadata, helmAnnotations(release));
  if (isAnothers) return;
  const annotations = { ...helmAnnotations(release), ...KEEP };
  const managedFields = givenToHelm(metadata.managedFields ?? [], crd);
  if (!managedFields && hasAnnotations(metadata, annotations)) return;
  try {
    await cluster.mergePatch(path, {
      metadata: { resourceVersion: metadata.resourceVersion, annotations, managedFields },
    });
  } catch (error) {
    if (!isApiError(error, 409)) throw error;
    await markAsHelms(cluster, crd, release);
  }
}

/** crdlift's share in what the chart renders goes to Helm. Undefined if it has none. */
function givenToHelm(entries: ManagedFieldsEntry[], { metadata }: KubeObject): ManagedFieldsEntry[] | undefined {
  const keys = (map: object = {}): JsonObject => Object.fromEntries(Object.keys(map).map((key) => [`f:${key}`, true]));
  const rendered = {
    "f:spec": true,
    "f:metadata": { "f:labels": keys(metadata.labels), "f:annotations": keys(metadata.annotations) },
  };
  const isHelms = ({ manager, operation }: ManagedFieldsEntry): boolean => manager === "helm" && operation === "Apply";
  let given: JsonObject = {};
  const others = entries
    .filter((entry) => !isHelms(entry))
    .map((entry) => {
      if (entry.manager !== "crdlift" || entry.subresource) return entry;
      const [inside, outside] = partition(entry.fieldsV1 ?? {}, rendered);
      given = overlay(given, inside);
      return { ...entry, fieldsV1: outside };
    });
  if (Object.keys(given).length === 0) return undefined;
  const helm = entries.find(isHelms) ?? {
    manager: "helm",
    operation: "Apply",
    apiVersion: "apiextensions.k8s.io/v1",
    fieldsType: "FieldsV1",
  };
  return [...others, { ...helm, fieldsV1: overlay(helm.fieldsV1 ?? {}, given) }];
}

/** The fields that lie under a `true` of the mask, and the rest. */
function partition(fields: JsonObject, mask: JsonObject): [inside: JsonObject, outside: JsonObject] {
  const [inside, outside]: [JsonObject, JsonObject] = [{}, {}];
  for (const [key, value] of Object.entries(fields)) {
    const under = mask[key];
    if (under === true) inside[key] = value;
    else if (!isObject(under) || !isObject(value)) outside[key] = value;
    else {
      const [taken, left] = partition(value, under);
      if (Object.keys(taken).length > 0) inside[key] = taken;
      if (Object.keys(left).length > 0) outside[key] = left;
    }
  }
  return [inside, outside];
}
