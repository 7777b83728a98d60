import type { Cluster } from "./cluster.js";

export interface Permission {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

/** Whether this run's own user has a permission. */
export async function may(cluster: Cluster, resourceAttributes: Permission): Promise<boolean> {
  const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
  const body = { spec: { resourceAttributes } };
  return (await cluster.request<{ status: { allowed: boolean } }>({ method: "POST", path, body })).status.allowed;
}
