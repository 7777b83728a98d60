import pMap from "p-map";
import type { Cluster } from "../../cluster/cluster.js";
import { ignoring, isApiError } from "../../cluster/errors.js";
import { may } from "../../cluster/may.js";
import { pathOf, resourceAt } from "../../cluster/paths.js";
import { crdNameOf, sameObject, type CarriedReference } from "../../model/carried.js";
import { readableVersion, versionNamed } from "../../model/crd.js";
import { deployersOf } from "../../model/deployer.js";
import { splitApiVersion, type KubeObject } from "../../model/kube.js";
import type { DepartedResource, ObservedResource, ObservedResources } from "../../model/observed.js";
import { asksToBeKept } from "../../model/protection.js";
import type { CarriedResource, Release } from "../../model/release.js";
import { readInventory } from "../inventory.js";
import { FEW_AT_ONCE } from "../pool.js";
import { servedResources, type CrdReader } from "./crds.js";
import { isConversionFailure } from "./objects.js";
import type { Owners } from "./owners.js";

export interface Lookup {
  cluster: Cluster;
  crds: CrdReader;
  owners: Owners;
}

export async function observeResources(lookup: Lookup, release: Release): Promise<ObservedResources> {
  if (release.resources === undefined) return { shipped: [], departed: [], inventory: [] };
  const inventory = await readInventory(lookup.cluster, lookup.owners.self);
  const shipped = await pMap(release.resources, (resource) => observeShipped(lookup, release, resource), FEW_AT_ONCE);
  const isShipped = (reference: CarriedReference): boolean =>
    shipped.some(({ object, reference: other = { ...object, ...object.metadata } }) => sameObject(other, reference));
  const departed = await observeCarried(
    lookup,
    inventory.filter((reference) => !isShipped(reference)),
  );
  return { shipped, departed, inventory };
}

export function observeCarried(lookup: Lookup, references: CarriedReference[]): Promise<DepartedResource[]> {
  return pMap(
    references,
    async (recorded) => {
      try {
        const reference = await asServed(lookup, recorded);
        const live = reference && (await lookup.cluster.get(objectPath(reference)));
        return { reference: recorded, live, isUndeletable: live && !(await mayDelete(lookup.cluster, recorded)) };
      } catch (error) {
        if (isApiError(error, 403)) return { reference: recorded, forbidden: true };
        throw error;
      }
    },
    FEW_AT_ONCE,
  );
}

/** A read-only plan can't ask, and plans for a user who may. */
async function mayDelete(
  cluster: Cluster,
  { apiVersion, plural, namespace, name }: CarriedReference,
): Promise<boolean> {
  const permission = { verb: "delete", group: splitApiVersion(apiVersion).group, resource: plural, namespace, name };
  return (await may(cluster, permission).catch(ignoring(403))) ?? true;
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
  const others = (live ? deployersOf(live.metadata, owners.self) : []).filter(({ isNamed }) => isNamed);
  // Flux may keep a release's revisions in another namespace.
  const isFlux = live?.metadata.labels?.["helm.toolkit.fluxcd.io/name"] !== undefined;
  const living = await Promise.all(
    others.map(
      async ({ release, tool }) =>
        !release || owners.isLiving(release, tool === "Helm" && !isFlux ? "secrets" : undefined),
    ),
  );
  const abandoned = !living.includes(true);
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
  const keep = asksToBeKept(metadata.annotations) || undefined;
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
