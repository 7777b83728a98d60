import type { Cluster } from "../cluster/cluster.js";
import { isApiError } from "../cluster/errors.js";
import type { Finding, Severity } from "../model/finding.js";
import { admissionWebhookDown } from "./admission-webhook-down.js";
import { cgroupDriverMismatch } from "./cgroup-driver-mismatch.js";
import { chartImageSkew } from "./chart-image-skew.js";
import { conditionFailed } from "./condition-failed.js";
import { conversionWebhookDown } from "./conversion-webhook-down.js";
import { crashLoop } from "./crash-loop.js";
import { complaintsIn, crdMissing } from "./crd-missing.js";
import { crdNotEstablished } from "./crd-not-established.js";
import { crdTerminating } from "./crd-terminating.js";
import { checkGpuNodes, checkReadiness, checkTaints } from "./daemonsets.js";
import { errorRepeated } from "./error-repeated.js";
import { Evidence, excerpt, type Check, type Scope } from "./evidence.js";
import { apiServiceDown, namespaceTerminating } from "./foundations.js";
import { hookFailed } from "./hook-failed.js";
import { imageUnavailable } from "./image-unavailable.js";
import { jobFailed } from "./job-failed.js";
import { managedFieldsStale } from "./managed-fields-stale.js";
import { nodeNotReady } from "./node-not-ready.js";
import { olmInstallStuck } from "./olm-install-stuck.js";
import { olmNotReady } from "./olm-not-ready.js";
import { kindUnwatched, permissionMissing } from "./permission-missing.js";
import { releaseObjectsNotReady } from "./release-objects.js";
import { releaseFailed, releasePending } from "./release-pending.js";
import { releaseVersionUnserved } from "./release-version-unserved.js";
import { storedVersionsStale } from "./stored-versions-stale.js";
import { versionUnreadable } from "./version-unreadable.js";
import { workloadNotReady } from "./workload-not-ready.js";
import { writeRejected } from "./write-rejected.js";

/** By the code that each one reports: what is unhealthy, and the causes that are known. */
export const CHECKS: Readonly<Record<string, Check>> = {
  "workload-not-ready": workloadNotReady,
  "crash-loop": crashLoop,
  "job-failed": jobFailed,
  "node-not-ready": nodeNotReady,
  "gpu-node-skipped": checkGpuNodes,
  "olm-not-ready": olmNotReady,
  "crd-missing": crdMissing,
  "chart-image-skew": chartImageSkew,
  "image-unavailable": imageUnavailable,
  "daemonset-not-ready": checkReadiness,
  "taint-not-tolerated": checkTaints,
  "cgroup-driver-mismatch": cgroupDriverMismatch,
  "olm-install-stuck": olmInstallStuck,
  "release-pending": releasePending,
  "release-failed": releaseFailed,
  "release-version-unserved": releaseVersionUnserved,
  "crd-terminating": crdTerminating,
  "crd-not-established": crdNotEstablished,
  "stored-versions-stale": storedVersionsStale,
  "managed-fields-stale": managedFieldsStale,
  "conversion-webhook-down": conversionWebhookDown,
  "version-unreadable": versionUnreadable,
  "condition-failed": conditionFailed,
  "hook-failed": hookFailed,
  "permission-missing": permissionMissing,
  "error-repeated": errorRepeated,
  "namespace-terminating": namespaceTerminating,
};

/** A hook that waits for a rollout leaves these out: they fail, or are slow, during any rollout. */
const AT_REST: Readonly<Record<string, Check>> = {
  "apiservice-down": apiServiceDown,
  "admission-webhook-down": admissionWebhookDown,
  "write-rejected": writeRejected,
  "kind-unwatched": kindUnwatched,
  "condition-failed in the manifest": releaseObjectsNotReady,
};

/** The codes that only say that something is unhealthy, and the known causes that take their place. */
const REFINED_BY: Readonly<Record<string, (symptom: Finding, cause: Finding) => boolean>> = {
  "workload-not-ready": explains,
  "crash-loop": explains,
  "job-failed": explains,
  "olm-not-ready": (_, { code }) => code === "olm-install-stuck",
};

export interface Examination {
  findings: Finding[];
  /** How many of each kind were looked at. */
  seen: ReadonlyMap<string, number>;
  tried: ReadonlySet<string>;
}

export async function diagnose(cluster: Cluster, scope: Scope = {}): Promise<Finding[]> {
  return (await examine(cluster, scope, CHECKS)).findings;
}

/** Runs every check. What could not be looked at is reported as `check-skipped`. */
export async function examine(
  cluster: Cluster,
  scope: Scope,
  checks = { ...CHECKS, ...AT_REST },
): Promise<Examination> {
  const evidence = new Evidence(cluster, scope);
  const found: Finding[] = [];
  const refusals = new Map<string, string[]>();
  for (const [code, check] of Object.entries(checks)) {
    try {
      found.push(...(await check(evidence)));
    } catch (error) {
      if (!isApiError(error)) throw error;
      const [, verb, resource] = /cannot (\w+) resource "([^"]+)"/.exec(error.message) ?? [];
      const why = resource ? `no permission to ${verb} ${resource}` : excerpt(error.message);
      refusals.set(why, [...(refusals.get(why) ?? []), code]);
    }
  }
  const isRefined = (symptom: Finding): boolean =>
    found.some((cause) => cause.object === symptom.object && REFINED_BY[symptom.code]?.(symptom, cause));
  const findings = [
    ...found.filter((finding) => !isRefined(finding)),
    // With no sight of the pods, nothing can be called healthy.
    ...[...refusals].map(([why, codes]) =>
      skipped(`${why}, so not checked: ${codes.join(", ")}`, codes.includes("workload-not-ready") ? "error" : "info"),
    ),
    ...[...evidence.gaps].map((gap) => skipped(gap, "info")),
  ];
  return { findings, seen: evidence.seen, tried: evidence.tried };
}

/** A workload may have two faults, so a cause stands in only for the symptom that it accounts for. */
function explains({ code, message }: Finding, cause: Finding): boolean {
  if (cause.severity !== "error") return false;
  if (cause.code === "daemonset-not-ready") return code === "workload-not-ready" && !message.includes("FailedCreate:");
  if (cause.code === "crd-missing") return complaintsIn(message).length > 0;
  if (cause.code === "permission-missing") return message.includes("forbidden");
  if (cause.code === "image-unavailable") return /Image|Registry/.test(message);
  return cause.code === "chart-image-skew" && message.includes("exited with");
}

function skipped(message: string, severity: Severity): Finding {
  return { code: "check-skipped", severity, message };
}
