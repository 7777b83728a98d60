import { programOf } from "../model/deployer.js";
import type { Metadata } from "../model/kube.js";
import type { HookJob } from "./hook-job.js";

/** Helm and Argo CD create a hook only in its event. To kubectl and Flux's kustomize-controller it is one more manifest. */
export type Creator = "helm" | "argocd" | "applier" | "unknown";

export interface Evidence {
  creator: Creator;
  /** Of the release's newest Helm revision, where one can be read. */
  status?: string;
}

const STATUSES: Partial<Record<HookJob["role"], string[]>> = {
  pre: ["pending-install", "pending-upgrade"],
  post: ["pending-install", "pending-upgrade"],
  "pre-rollback": ["pending-rollback"],
  "post-rollback": ["pending-rollback"],
  uninstall: ["uninstalling"],
};

/** By the field manager of the Job's spec, which needs no access to Helm's storage. */
export function creatorOf({ managedFields = [] }: Pick<Metadata, "managedFields">): Creator {
  const programs = managedFields
    .filter(({ subresource, fieldsV1 }) => !subresource && fieldsV1?.["f:spec"] !== undefined)
    .map(({ manager }) => programOf(manager));
  if (programs.includes("Helm")) return "helm";
  if (programs.includes("Argo CD")) return "argocd";
  return programs.some(Boolean) ? "applier" : "unknown";
}

/** Whether a deployer is known to be running this hook in its event, and so in order with the others. */
export function isInEvent(role: HookJob["role"], { creator, status = "" }: Evidence): boolean {
  if (creator === "unknown") return STATUSES[role]?.includes(status) ?? false;
  return creator === "helm" || (creator === "argocd" && !role.endsWith("rollback"));
}

/** Any apply is an upgrade. What deletes, or goes back, takes evidence of its event. */
export function mayRun(role: HookJob["role"], evidence: Evidence): boolean {
  if (role === "doctor") return evidence.creator !== "applier";
  return role === "pre" || role === "post" || role === "keep" || isInEvent(role, evidence);
}

/** Helm's clock has been running since it created the Job, so a slow start comes out of the time-out. */
export function remainingMs(timeoutMs: number, sinceCreationMs: number): number {
  const graceMs = 30_000;
  return Math.min(timeoutMs, Math.max(graceMs, timeoutMs + graceMs - sinceCreationMs));
}
