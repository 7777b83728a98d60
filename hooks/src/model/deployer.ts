import { parseObject, type JsonObject } from "./json.js";
import type { ManagedFieldsEntry, Metadata } from "./kube.js";
import type { Identity } from "./settings.js";

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
export const HELM_NAME = "meta.helm.sh/release-name";
export const HELM_NAMESPACE = "meta.helm.sh/release-namespace";
export const ARGO_TRACKING = "argocd.argoproj.io/tracking-id";
export const INSTANCE_LABEL = "app.kubernetes.io/instance";
export const CARRIED_BY = "crdlift.dev/carried-by";
export const FLUX_HELM_MANAGER = "helm-controller";
const ARGO_INSTANCE_LABEL = "argocd.argoproj.io/instance";

export type Tool = "Helm" | "Argo CD" | "Flux" | "crdlift";

/** This run's release, and the names that deployers know it by. */
export interface Self extends Identity {
  /** The Argo CD Applications that deploy it. */
  applications: string[];
  /** The Flux Kustomization that deploys it, as `namespace/name`. */
  kustomization?: string;
  /** Present when Helm deploys it. `storage` is absent when its revisions are out of sight. */
  helm?: { manager: string; storage?: "secrets" | "configmaps"; isElsewhere?: boolean };
}

/** Somebody who may still want a thing. Rule 9: any claim but ours keeps it. */
export interface Claim {
  whose: "ours" | "another" | "unknown";
  description: string;
}

/** The claim of something that will send an object again, from a source that crdlift can't edit. */
export interface DeployerClaim extends Claim {
  tool: Tool;
  /** False when only a field manager hints at it. */
  isNamed: boolean;
  release?: Identity;
}

/** Who is behind a field manager. Helm's SDK names it after the program that it is built into. */
const MANAGERS: [RegExp, Tool | "kubectl"][] = [
  [/^(helm(\d|-controller)?$|terraform-provider-helm)/, "Helm"],
  // Argo CD creates its delete hooks under the name of its program.
  [/^argocd(-(application-)?controller)?$/, "Argo CD"],
  [/^kustomize-controller$/, "Flux"],
  [/^(kubectl|oc$)/, "kubectl"],
];

export function programOf(manager = ""): Tool | "kubectl" | undefined {
  return MANAGERS.find(([pattern]) => pattern.test(manager))?.[1];
}

/** The deployer behind an entry. A person's kubectl is none: nothing says that it will send the object again. */
export function toolOf({ manager, operation, subresource }: ManagedFieldsEntry): Tool | undefined {
  if (subresource) return undefined;
  if (manager === "crdlift") return operation === "Apply" ? "crdlift" : undefined;
  const program = programOf(manager);
  return program === "kubectl" ? undefined : program;
}

/** Every deployer that has left a mark on the object. A mark may be stale, and nothing says so. */
export function deployersOf(metadata: Metadata, self: Self): DeployerClaim[] {
  const { annotations = {}, managedFields = [] } = metadata;
  const claims: DeployerClaim[] = [];
  const ofRelease = (tool: Tool, namespace = "", release = ""): DeployerClaim => ({
    tool,
    isNamed: true,
    whose: release === self.release && namespace === self.namespace ? "ours" : "another",
    description: `${tool === "Helm" ? "Helm release" : "release"} ${namespace}/${release}`,
    release: { namespace, release },
  });
  const [carrier, helmRelease] = [annotations[CARRIED_BY], annotations[HELM_NAME]];
  const [application, kustomization] = [applicationOf(metadata), kustomizationOf(metadata)];
  if (application !== undefined) claims.push(applicationClaim(application, self));
  if (carrier !== undefined) claims.push(ofRelease("crdlift", ...(carrier.split("/") as [string, string])));
  if (helmRelease !== undefined) claims.push(ofRelease("Helm", annotations[HELM_NAMESPACE], helmRelease));
  if (kustomization !== undefined) {
    const whose = kustomization === self.kustomization ? "ours" : "another";
    claims.push({ tool: "Flux", isNamed: true, whose, description: `Flux Kustomization ${kustomization}` });
  }
  for (const entry of managedFields) {
    const tool = toolOf(entry);
    if (tool === undefined || tool === "crdlift" || claims.some((claim) => claim.tool === tool)) continue;
    claims.push({ tool, isNamed: false, whose: "unknown", description: `${tool} (field manager ${entry.manager})` });
  }
  return claims;
}

export function isOurs({ whose }: Claim): boolean {
  return whose === "ours";
}

/** Argo CD tracks by an annotation, or by one of two labels. Charts set the common label too, so alone it says nothing. */
export function applicationOf({ annotations, labels, managedFields }: Metadata): string | undefined {
  const tracked = annotations?.[ARGO_TRACKING]?.split(":")[0] ?? labels?.[ARGO_INSTANCE_LABEL];
  const isWrittenByArgo = managedFields?.some((entry) => toolOf(entry) === "Argo CD");
  return tracked ?? (isWrittenByArgo ? labels?.[INSTANCE_LABEL] : undefined);
}

export function kustomizationOf({ labels = {} }: Metadata): string | undefined {
  const [namespace, name] = ["namespace", "name"].map((key) => labels[`kustomize.toolkit.fluxcd.io/${key}`]);
  return name && [namespace, name].filter(Boolean).join("/");
}

/** An Application outside Argo CD's namespace is written NAMESPACE_NAME, so `team-b_gpu` is no proof of release `gpu`. */
function applicationClaim(application: string, { applications, release, helm }: Self): DeployerClaim {
  const claim = { tool: "Argo CD", isNamed: true, description: `Argo CD Application ${application}` } as const;
  if (applications.length > 0) return { ...claim, whose: applications.includes(application) ? "ours" : "another" };
  return { ...claim, whose: application === release && !helm ? "ours" : "unknown" };
}

export function lastApplied({ annotations }: Metadata): JsonObject | undefined {
  return parseObject(annotations?.[LAST_APPLIED]);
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
