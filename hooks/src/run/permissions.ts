import pMap from "p-map";
import { may, type Permission } from "../cluster/may.js";
import { CONFIG_MAPS, CRDS, LEASES, resourceAt, resourceOf, SECRETS, type Resource } from "../cluster/paths.js";
import type { CarriedReference } from "../model/carried.js";
import type { Finding } from "../model/finding.js";
import type { Settings } from "../model/settings.js";
import { firstFew } from "../model/users.js";
import type { Step } from "../plan/step.js";
import { ownName, type RunContext } from "./context.js";
import { WORKLOADS } from "./observe/workloads.js";
import { FEW_AT_ONCE } from "./pool.js";

/** Above this many of one verb on one resource, one review that names no object is tried first. */
const FEW = 3;

/**
 * One finding for all the permissions that these steps need and this user lacks. A clean-up after an upgrade does without
 * its own, and warns; `cleanUps` says that they are the point of the run.
 */
export async function missingPermissions(
  { cluster, settings }: RunContext,
  steps: readonly Step[],
  { cleanUps, locks }: { cleanUps: boolean; locks: boolean },
): Promise<Finding[]> {
  const needed = [
    ...steps.flatMap((step) => permissionsFor(step, settings, cleanUps)),
    ...(locks ? own(LEASES, "lock", settings) : []),
  ];
  const distinct = [...new Map(needed.map((permission) => [describe(permission), permission])).values()];
  const review = (permission: Permission): Promise<boolean> => may(cluster, permission);
  const counts = new Map<string, number>();
  const broadly = new Map<string, Promise<boolean>>();
  for (const key of distinct.map(broad).map(describe)) counts.set(key, (counts.get(key) ?? 0) + 1);
  const answers = await pMap(
    distinct,
    async (permission) => {
      const key = describe(broad(permission));
      if ((counts.get(key) ?? 0) > FEW && !broadly.has(key)) broadly.set(key, review(broad(permission)));
      return (await broadly.get(key)) || review(permission);
    },
    FEW_AT_ONCE,
  );
  const missing = distinct.filter((_, i) => !answers[i]);
  if (missing.length === 0) return [];
  const crd = missing.find(({ resource }) => resource === CRDS.plural)?.name;
  const message = `this user is forbidden to: ${firstFew(missing.map(describe), 8, missing.length, "; ")}`;
  return [
    {
      code: "forbidden",
      severity: "error",
      crd,
      message,
      remedy: "docs/administrators/permissions.md lists the permissions needed.",
    },
  ];
}

function broad(permission: Permission): Permission {
  return { ...permission, name: undefined };
}

function permissionsFor(step: Step, settings: Settings, cleanUps: boolean): Permission[] {
  const { namespace } = settings.me;
  if ("write" in step) return permissions(step.write.live ? ["patch"] : ["create", "patch"], CRDS, { name: step.crd });
  const onCarried = ({ apiVersion, plural, ...target }: CarriedReference, verbs: string[]): Permission[] =>
    permissions(verbs, resourceAt(apiVersion, plural), { namespace: target.namespace, name: target.name });
  switch (step.action) {
    case "backup":
      return settings.backupDir === undefined
        ? permissions(["create", "get", "list", "update"], SECRETS, { namespace })
        : [];
    case "copy":
    case "migrate":
    case "rewrite":
    case "pin-defaults":
    case "tidy": {
      const resource = resourceOf(step.pass.upgrade.live.spec, "");
      const status = step.pass.changesStatus ? permissions(["patch"], resource, { subresource: "status" }) : [];
      return [...permissions(["get", "list", "patch"], resource), ...status];
    }
    case "trim-stored-versions":
    case "mark-stored-versions":
      return permissions(["patch"], CRDS, { name: step.crd, subresource: "status" });
    case "record-resources":
      return step.references.length > 0
        ? own(CONFIG_MAPS, "record", settings)
        : permissions(["delete"], CONFIG_MAPS, { namespace, name: ownName("record", settings.me) });
    case "hand-over":
    case "hand-back":
      return onCarried(step.reference, ["patch"]);
    case "apply-resource":
      return onCarried(step.reference, step.isNew ? ["create", "patch"] : ["patch"]);
    case "delete-resource":
      return cleanUps ? onCarried(step.reference, ["delete"]) : [];
    case "prune":
    case "disown":
      return cleanUps ? permissions([step.action === "prune" ? "delete" : "patch"], CRDS, { name: step.crd }) : [];
    case "restore-object":
      return step.objects.flatMap(({ crd, object, create }) => {
        const [plural = "", ...group] = crd.split(".");
        const target = { namespace: object.includes("/") ? object.split("/")[0] : undefined };
        return permissions([create ? "create" : "patch"], { group: group.join("."), version: "", plural }, target);
      });
    case "wait-rollout":
      return step.workloads.flatMap(({ kind, ...target }) =>
        permissions(["get"], WORKLOADS[kind], { namespace: target.namespace, name: target.name }),
      );
    case "wait-webhook":
    case "wait-condition":
    case "settle":
    case "verify":
      return [];
  }
}

function own(resource: Resource, kind: "lock" | "record", { me }: Settings): Permission[] {
  const { namespace } = me;
  const name = ownName(kind, me);
  return [
    ...permissions(["create"], resource, { namespace }),
    ...permissions(["get", "update"], resource, { namespace, name }),
  ];
}

function permissions(verbs: string[], { group, plural }: Resource, target: Partial<Permission> = {}): Permission[] {
  return verbs.map((verb) => ({ verb, group, resource: plural, ...target }));
}

function describe({ verb, group, resource, subresource, namespace, name }: Permission): string {
  const what = `${resource}${group && `.${group}`}${subresource ? `/${subresource}` : ""}`;
  return [verb, what, name, namespace && `in ${namespace}`].filter(Boolean).join(" ");
}
