import pMap from "p-map";
import type { Cluster } from "../../cluster/cluster.js";
import type { Discovery, ServedResource } from "../../cluster/discovery.js";
import { isApiError } from "../../cluster/errors.js";
import { pages } from "../../cluster/list.js";
import { pathOf } from "../../cluster/paths.js";
import { objectName } from "../../model/kube.js";
import { addUser, noUsers, type Users } from "../../model/users.js";
import { FEW_AT_ONCE } from "../pool.js";

export interface Dependents {
  /** By the `apiVersion` and `kind` that their ownerReferences name. */
  byOwner: Map<string, Users>;
  /** The resources that this user may not list, and those that the server can't. */
  forbidden: string[];
  failed: string[];
}

/**
 * Reads the metadata of all that the garbage collector does, in these namespaces, where "" stands for the whole cluster.
 * What may not be listed there is looked for in `home`.
 */
export async function findDependents(
  cluster: Cluster,
  { resources, down }: Discovery,
  { namespaces, home }: { namespaces: string[]; home: string },
): Promise<Dependents> {
  const found: Dependents = { byOwner: new Map(), forbidden: [], failed: [...down] };
  const search = async (resource: ServedResource, namespace: string): Promise<void> => {
    const name = [resource.plural, resource.group].filter(Boolean).join(".");
    try {
      for await (const { items } of pages(cluster, pathOf(resource, { namespace }), { metadataOnly: true })) {
        for (const item of items) {
          for (const { apiVersion, kind } of item.metadata.ownerReferences ?? []) {
            const users = found.byOwner.get(`${apiVersion} ${kind}`) ?? noUsers();
            addUser(users, `${name} ${objectName(item)}`);
            found.byOwner.set(`${apiVersion} ${kind}`, users);
          }
        }
      }
    } catch (error) {
      if (!isApiError(error)) throw error;
      if (error.code !== 404) found[error.code === 403 ? "forbidden" : "failed"].push(name);
      if (error.code === 403 && namespace === "" && resource.isNamespaced) await search(resource, home);
    }
  };
  const collected = resources.filter(
    ({ plural, verbs }) => plural !== "events" && ["list", "watch", "delete"].every((verb) => verbs.includes(verb)),
  );
  const searches = namespaces.flatMap((namespace) =>
    collected
      .filter(({ isNamespaced }) => isNamespaced || namespace === "")
      .map((resource) => ({ resource, namespace })),
  );
  await pMap(searches, ({ resource, namespace }) => search(resource, namespace), FEW_AT_ONCE);
  return found;
}
