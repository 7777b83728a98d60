import { isObject, parseJson, type JsonObject } from "./json.js";
import type { ManagedFieldsEntry, Metadata } from "./kube.js";
import type { Identity } from "./settings.js";

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
export const HELM_NAME = "meta.helm.sh/release-name";
export const HELM_NAMESPACE = "meta.helm.sh/release-namespace";
export const ARGO_TRACKING = "argocd.argoproj.io/tracking-id";
export const INSTANCE_LABEL = "app.kubernetes.io/instance";
export const CARRIED_BY = "crdlift.dev/carried-by";

/** This run's release, and the names that deployers know it by. */
export interface Self extends Identity {
  /** The Argo CD Applications that deploy it. */
  applications: string[];
  /** Whether Helm has stored a revision of it. */
  helm: boolean;
}

/** Something that will send an object again, from a source that crdlift can't edit. */
export interface Deployer {
  tool: "Helm" | "Argo CD" | "Flux" | "crdlift";
  description: string;
  /** Whether it deploys this run's own release. */
  ours: boolean;
  release?: Identity;
}

const TOOL_OF_MANAGER = new Map<string | undefined, Deployer["tool"]>([
  ["helm", "Helm"],
  ["helm-controller", "Helm"],
  ["argocd-controller", "Argo CD"],
  ["argocd-application-controller", "Argo CD"],
  ["kustomize-controller", "Flux"],
]);

export function toolOf({ manager, operation, subresource }: ManagedFieldsEntry): Deployer["tool"] | undefined {
  if (subresource) return undefined;
  return manager === "crdlift" && operation === "Apply" ? "crdlift" : TOOL_OF_MANAGER.get(manager);
}

export function deployerOf(metadata: Metadata, self: Self): Deployer | undefined {
  const { annotations = {}, labels = {}, managedFields = [] } = metadata;
  const tools = managedFields.map(toolOf);
  const ofRelease = (tool: Deployer["tool"], namespace = "", release = ""): Deployer => ({
    tool,
    description: `${tool === "Helm" ? "Helm release" : "release"} ${namespace}/${release}`,
    ours: release === self.release && namespace === self.namespace,
    release: { namespace, release },
  });
  if (annotations[ARGO_TRACKING] !== undefined || tools.includes("Argo CD")) return argoDeployer(metadata, self);
  const carrier = annotations[CARRIED_BY];
  if (carrier !== undefined) return ofRelease("crdlift", ...(carrier.split("/") as [string, string]));
  if (annotations[HELM_NAME] !== undefined) {
    return ofRelease("Helm", annotations[HELM_NAMESPACE], annotations[HELM_NAME]);
  }
  const kustomization = labels["kustomize.toolkit.fluxcd.io/name"];
  if (kustomization !== undefined) {
    return { tool: "Flux", description: `Flux Kustomization ${kustomization}`, ours: false };
  }
  const tool = tools.find((found) => found !== undefined && found !== "crdlift");
  return tool && { tool, description: tool, ours: false };
}

/** Argo CD 3 tracks by an annotation, and 2 by a label. */
export function applicationOf({ annotations, labels }: Metadata): string | undefined {
  return annotations?.[ARGO_TRACKING]?.split(":")[0] ?? labels?.[INSTANCE_LABEL];
}

function argoDeployer(metadata: Metadata, self: Self): Deployer {
  const application = applicationOf(metadata);
  // An Application outside Argo CD's own namespace is written NAMESPACE_NAME.
  const names = [application, application?.split("_").at(-1), metadata.labels?.[INSTANCE_LABEL]];
  return {
    tool: "Argo CD",
    description: application === undefined ? "Argo CD" : `Argo CD Application ${application}`,
    ours: names.some((name) => name !== undefined && (name === self.release || self.applications.includes(name))),
  };
}

export function lastApplied({ annotations }: Metadata): JsonObject | undefined {
  try {
    const manifest = parseJson(annotations?.[LAST_APPLIED] ?? "null");
    return isObject(manifest) ? manifest : undefined;
  } catch {
    return undefined;
  }
}

/** The entries that may be the deployer's. Under a manager's name of its own choosing, that is any applier's. */
export function deployerEntries({ managedFields = [] }: Metadata): ManagedFieldsEntry[] {
  const known = managedFields.filter(toolOf);
  const applied = managedFields.filter(({ operation, subresource }) => operation === "Apply" && !subresource);
  return known.length > 0 ? known : applied;
}

/** The `apiVersion`s that the object's deployer sends it at. */
export function sentAt(metadata: Metadata): string[] {
  const applied = lastApplied(metadata)?.apiVersion;
  if (typeof applied === "string") return [applied];
  // A client-side deployer leaves an entry behind at each version that it has ever used.
  const entries = deployerEntries(metadata);
  const latest = entries.reduce((time, entry) => ((entry.time ?? "") > time ? (entry.time ?? "") : time), "");
  const current = entries.filter(({ operation, time = "" }) => operation === "Apply" || time === latest);
  return [...new Set(current.map(({ apiVersion = "" }) => apiVersion))];
}
