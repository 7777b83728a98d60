import { ignoring } from "../../cluster/errors.js";
import type { Permission } from "../../cluster/may.js";
import { pathOf, resourceAt } from "../../cluster/paths.js";
import type { Evidence } from "../evidence.js";

/** Asks the API server whether a user has a permission. Undefined where the doctor may not ask. */
export async function isAllowed(evidence: Evidence, user: string, wanted: Permission): Promise<boolean | undefined> {
  const { namespace } = wanted;
  const [, home] = /^system:serviceaccount:([^:]+):/.exec(user) ?? [];
  // A review is told a user's groups. It doesn't look them up.
  const groups = [
    "system:authenticated",
    ...(home ? ["system:serviceaccounts", `system:serviceaccounts:${home}`] : []),
  ];
  const reviews = resourceAt("authorization.k8s.io/v1", `${namespace ? "local" : ""}subjectaccessreviews`);
  const body = { spec: { user, groups, resourceAttributes: wanted } };
  const review = await evidence.cluster
    .request<{ status: { allowed: boolean } }>({ method: "POST", path: pathOf(reviews, { namespace }), body })
    .catch(ignoring(400, 403, 422));
  if (review) evidence.tried.add("access reviews of the operator");
  else evidence.gaps.add("no permission to create access reviews, so the operator's permissions were not checked");
  return review?.status.allowed;
}
