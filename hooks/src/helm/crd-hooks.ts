/** A chart's own hook Job that writes CRDs would undo what crdlift keeps, and so can't run beside it. */
import type { Finding } from "../model/finding.js";
import { stringifyJson } from "../model/json.js";
import type { KubeObject } from "../model/kube.js";
import { valueAt } from "../model/path.js";
import { isOfHook } from "../workloads/jobs.js";
import { hookEvents, isOfKind, objectsIn, type Rendered } from "./manifest.js";
import type { RenderedObject } from "./partition.js";

interface PodSpec {
  serviceAccountName?: string;
  containers?: Record<string, unknown>[];
  initContainers?: Record<string, unknown>[] | null;
}

type Rbac = {
  kind: string;
  metadata: { name: string };
  rules?: { resources?: string[]; verbs?: string[] }[] | null;
  subjects?: { name: string }[] | null;
  roleRef?: { name: string };
};

export const MENTIONS_CRDS = /(?<![a-z])crds?(?![a-z])|customresourcedefinition/i;
export const UPGRADE_EVENTS = /install|upgrade|rollback|Sync\b/;

/** Those that speak of CRDs, unless the manifests show that they may write none. */
export function crdHooksIn(documents: readonly Rendered[], release: string, events = UPGRADE_EVENTS): RenderedObject[] {
  const hooks = documents
    .filter(({ text }) => text.includes("/hook"))
    .flatMap((document) => {
      const objects = isOfKind(document, "ConfigMap", "Secret") ? [] : objectsIn(document);
      return objects.map((object) => ({ object, source: document.source }));
    });
  return hooks.filter(({ object }) => {
    const pod = valueAt(object, object.kind === "Job" ? ["spec", "template", "spec"] : ["spec"]) as PodSpec | undefined;
    if (!pod?.containers || isOfHook(object) || !events.test(hookEvents(object))) return false;
    const containers = [...pod.containers, ...(pod.initContainers ?? [])];
    const words = containers.map(({ name, image, command, args, volumeMounts }) => [
      name,
      image,
      command,
      args,
      volumeMounts,
    ]);
    const text = stringifyJson([object.metadata.name, words]);
    // A release called widgets-crds has the word in all its names.
    const own = MENTIONS_CRDS.test(release) ? text.replaceAll(release, "") : text;
    return MENTIONS_CRDS.test(own) && mayWriteCrds(pod.serviceAccountName, documents);
  });
}

function mayWriteCrds(account: string | undefined, documents: readonly Rendered[]): boolean {
  const rbac = documents.filter(({ text }) => text.includes("rbac.authorization")).flatMap(objectsIn) as Rbac[];
  const bindings = rbac.filter(({ subjects }) => subjects?.some(({ name }) => name === account));
  const has = (list: string[] = [], ...wanted: string[]): boolean =>
    list.some((item) => ["*", ...wanted].includes(item));
  const grants = ({ kind, roleRef }: Rbac): boolean => {
    const rules = rbac.find((role) => role.kind === "ClusterRole" && role.metadata.name === roleRef?.name)?.rules;
    const writes = rules?.some(
      ({ resources, verbs }) => has(resources, "customresourcedefinitions") && has(verbs, "update", "patch", "delete"),
    );
    return kind === "ClusterRoleBinding" && (writes ?? true);
  };
  return bindings.length === 0 || bindings.some(grants);
}

export function crdHookRefusal({ object, source }: { object: KubeObject; source?: string }, remedy: string): Finding {
  return {
    code: "own-crd-hook",
    severity: "error",
    object: `${object.kind} ${object.metadata.name}`,
    message: `is a hook${source ? `, in ${source},` : ""} that writes CRDs, and would go past crdlift's checks`,
    remedy,
  };
}
