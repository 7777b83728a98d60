import type { Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { pathOf, resourceAt } from "../../cluster/paths.js";
import { readableVersion, versionNamed } from "../../model/crd.js";
import { deployerOf } from "../../model/deployer.js";
import { splitApiVersion, type KubeObject } from "../../model/kube.js";
import type { CarriedReference, DepartedResource, ObservedResource, ObservedResources } from "../../model/observed.js";
import type { CarriedResource, Release } from "../../model/release.js";
import { crdNameOf, sameObject } from "../../plan/carried.js";
import { RESOURCE_POLICY } from "../../plan/hand-over.js";
import { readInventory } from "../inventory.js";
import { mapFew } from "../pool.js";
import { servedResources, type CrdReader } from "./crds.js";
import { isConversionFailure } from "./objects.js";
import type { Owners } from "./owners.js";

export interface Lookup {
  cluster: Cluster;
  crds: CrdReader;
  owners: Owners;
}

export async function observeResources(lookup: Lookup, release: Release): Promise<ObservedResources> {
  if (release.resources === undefined) return { shipped: [], departed: [], recorded: [] };
  const recorded = await readInventory(lookup.cluster, lookup.owners.self);
  const shipped = await mapFew(release.resources, (resource) => observeShipped(lookup, release, resource));
  const isShipped = (reference: CarriedReference): boolean =>
    shipped.some(({ object, reference: other = { ...object, ...object.metadata } }) => sameObject(other, reference));
  const departed = await observeCarried(
    lookup,
    recorded.filter((reference) => !isShipped(reference)),
  );
  return { shipped, departed, recorded };
}

export function observeCarried(lookup: Lookup, references: CarriedReference[]): Promise<DepartedResource[]> {
  return mapFew(references, async (recorded) => {
    try {
      const reference = await asServed(lookup, recorded);
      return { reference: recorded, live: reference && (await lookup.cluster.get(objectPath(reference))) };
    } catch (error) {
      if (isApiError(error, 403)) return { reference: recorded, forbidden: true };
      throw error;
    }
  });
}

/** Where an object is, at the version that it was read through or is to be applied at. */
export function objectPath(reference: CarriedReference, object?: KubeObject): string {
  return pathOf(resourceAt(object?.apiVersion ?? reference.apiVersion, reference.plural), reference);
}

async function observeShipped(lookup: Lookup, release: Release, resource: CarriedResource): Promise<ObservedResource> {
  const { cluster, owners } = lookup;
  const reference = await referenceTo(resource.object, release, lookup);
  const served = reference && (await asServed(lookup, reference));
  const live = await (served ? cluster.get(objectPath(served)) : Promise.resolve(undefined)).catch((error: unknown) => {
    if (isConversionFailure(error)) return undefined;
    throw error;
  });
  const deployer = live && deployerOf(live.metadata, owners.self);
  const other = deployer?.ours === false ? deployer.release : undefined;
  const abandoned = other && !(await owners.isLiving({ ...other, helm: deployer?.tool === "Helm" }));
  return { ...resource, reference, live, abandoned };
}

async function referenceTo(
  { apiVersion, kind, metadata }: KubeObject,
  release: Release,
  { cluster, owners }: Lookup,
): Promise<CarriedReference | undefined> {
  const { group, version } = splitApiVersion(apiVersion);
  const spec = release.crds
    .map(({ crd }) => crd.spec)
    .find((other) => other.group === group && other.names.kind === kind);
  const resource = spec
    ? { name: spec.names.plural, namespaced: spec.scope === "Namespaced" }
    : (await servedResources(cluster, group, version)).find((other) => other.kind === kind);
  if (resource === undefined) return undefined;
  const namespace = resource.namespaced ? (metadata.namespace ?? owners.self.namespace) : undefined;
  const keep = metadata.annotations?.[RESOURCE_POLICY] === "keep" || undefined;
  return { apiVersion, kind, plural: resource.name, namespace, name: metadata.name, keep };
}

/** A custom resource's version may not be served yet, or any more. */
async function asServed({ crds }: Lookup, reference: CarriedReference): Promise<CarriedReference | undefined> {
  const name = crdNameOf(reference);
  const crd = name.includes(".") ? await crds.get(name).catch(ignoring(403)) : undefined;
  if (crd === undefined) return reference;
  const own = versionNamed(crd.spec, splitApiVersion(reference.apiVersion).version);
  const version = own?.served ? own : readableVersion(crd.spec);
  return version && { ...reference, apiVersion: `${crd.spec.group}/${version.name}` };
}
