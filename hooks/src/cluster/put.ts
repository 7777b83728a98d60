import type { Metadata } from "../model/kube.js";
import type { Cluster } from "./cluster.js";
import { isApiError } from "./errors.js";
import { pathOf, type Resource } from "./paths.js";

/** Creates an object, or replaces it whole. For crdlift's own objects, which are written under its lock. */
export async function put<T extends { metadata: Metadata }>(
  cluster: Cluster,
  resource: Resource,
  body: T,
): Promise<void> {
  try {
    await cluster.text({
      method: "POST",
      path: pathOf(resource, { namespace: body.metadata.namespace }),
      body,
      metadataOnly: "object",
    });
  } catch (error) {
    if (!isApiError(error, 409)) throw error;
    await cluster.text({ method: "PUT", path: pathOf(resource, body.metadata), body, metadataOnly: "object" });
  }
}
