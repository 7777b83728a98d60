import { CONFIG_MAPS, CRDS, LEASES, resourceAt, resourceOf, SECRETS, type Resource } from "../cluster/paths.js";
import type { Finding } from "../model/finding.js";
import type { Settings } from "../model/settings.js";
import type { Step } from "../model/step.js";
import { ownName, type RunContext } from "./context.js";
import { mapFew } from "./pool.js";
import { WORKLOADS } from "./steps/rollout.js";

interface Right {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

const REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

/** One finding for all the rights that these steps need and this user lacks. A clean-up does without its own. */
export async function missingRights({ cluster, settings }: RunContext, steps: readonly Step[]): Promise<Finding[]> {
  const needed = [...steps.flatMap((step) => rightsFor(step, settings)), ...own(LEASES, "lock", settings)];
  const distinct = [...new Map(needed.map((right) => [describe(right), right])).values()];
  const answers = await mapFew(distinct, (resourceAttributes) =>
    cluster.request<{ status: { allowed: boolean } }>({
      method: "POST",
      path: REVIEWS,
      body: { spec: { resourceAttributes } },
    }),
  );
  const missing = distinct.filter((_, i) => !answers[i]?.status.allowed);
  if (missing.length === 0) return [];
  const crd = missing.find(({ resource }) => resource === CRDS.plural)?.name;
  const more = missing.length > 8 ? `; and ${missing.length - 8} more` : "";
  const message = `this user is forbidden to: ${missing.slice(0, 8).map(describe).join("; ")}${more}`;
  return [{ code: "forbidden", severity: "error", crd, message, remedy: "docs/rights.md lists the rights needed." }];
}

function rightsFor(step: Step, settings: Settings): Right[] {
  const { namespace } = settings.me;
  if ("write" in step) return rights(step.write.live ? ["patch"] : ["create", "patch"], CRDS, { name: step.crd });
  switch (step.action) {
    case "backup":
      return settings.backupDir === undefined
        ? rights(["create", "get", "list", "update"], SECRETS, { namespace })
        : [];
    case "wait-rollout":
      return settings.waitFor.length > 0
        ? settings.waitFor.flatMap(({ kind, name }) => rights(["get"], WORKLOADS[kind], { namespace, name }))
        : Object.values(WORKLOADS).flatMap((resource) => rights(["list"], resource, { namespace }));
    case "copy":
    case "migrate":
    case "rewrite": {
      const resource = resourceOf(step.pass.course.live.spec, "");
      const status = step.pass.changesStatus ? rights(["patch"], resource, { subresource: "status" }) : [];
      return [...rights(["get", "list", "patch"], resource), ...status];
    }
    case "trim-stored-versions":
      return rights(["patch"], CRDS, { name: step.crd, subresource: "status" });
    case "record-resources":
      return own(CONFIG_MAPS, "record", settings);
    case "hand-over":
    case "apply-resource": {
      const { apiVersion, plural, name } = step.reference;
      const verbs = step.action === "apply-resource" && step.isNew ? ["create", "patch"] : ["patch"];
      return rights(verbs, resourceAt(apiVersion, plural), { namespace: step.reference.namespace, name });
    }
    default:
      return [];
  }
}

function own(resource: Resource, kind: "lock" | "record", { me }: Settings): Right[] {
  const { namespace } = me;
  const name = ownName(kind, me);
  return [...rights(["create"], resource, { namespace }), ...rights(["get", "update"], resource, { namespace, name })];
}

function rights(verbs: string[], { group, plural }: Resource, target: Partial<Right> = {}): Right[] {
  return verbs.map((verb) => ({ verb, group, resource: plural, ...target }));
}

function describe({ verb, group, resource, subresource, namespace, name }: Right): string {
  const what = `${resource}${group && `.${group}`}${subresource ? `/${subresource}` : ""}`;
  return [verb, what, name, namespace && `in ${namespace}`].filter(Boolean).join(" ");
}
