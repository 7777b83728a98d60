import { splitApiVersion, type KubeObject } from "../model/kube.js";
import type { Cluster } from "./cluster.js";
import { groupPath, pathOf, resourceAt } from "./paths.js";

type Resources = { resources?: { name: string; kind: string; namespaced: boolean }[] };

/** The collection that a manifest belongs in, or undefined if its kind is not served. `namespace` is for one that names none. */
export async function collectionOf(
  cluster: Cluster,
  object: KubeObject,
  namespace: string,
): Promise<string | undefined> {
  const { apiVersion, kind, metadata } = object;
  const list = await cluster.get<Resources>(groupPath(splitApiVersion(apiVersion)));
  const found = list?.resources?.find((resource) => resource.kind === kind && !resource.name.includes("/"));
  const within = found?.namespaced ? metadata.namespace || namespace : undefined;
  return found && pathOf(resourceAt(apiVersion, found.name), { namespace: within });
}
