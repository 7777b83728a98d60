import type { Cluster } from "../cluster/cluster.js";
import { isApiError } from "../cluster/errors.js";
import type { Finding } from "../model/finding.js";
import { cgroupDriverMismatch } from "./cgroup-driver-mismatch.js";
import { chartImageSkew } from "./chart-image-skew.js";
import { conversionWebhookDown } from "./conversion-webhook-down.js";
import { crdMissing } from "./crd-missing.js";
import { crdNotEstablished } from "./crd-not-established.js";
import { crdTerminating } from "./crd-terminating.js";
import { checkReadiness, checkTaints } from "./daemonsets.js";
import { Evidence, excerpt, type Check, type Scope } from "./evidence.js";
import { hookFailed } from "./hook-failed.js";
import { imageUnavailable } from "./image-unavailable.js";
import { managedFieldsStale } from "./managed-fields-stale.js";
import { olmInstallStuck } from "./olm-install-stuck.js";
import { releasePending } from "./release-pending.js";
import { releaseVersionUnserved } from "./release-version-unserved.js";
import { storedVersionsStale } from "./stored-versions-stale.js";

/** By the code that each one reports. */
export const CHECKS: Readonly<Record<string, Check>> = {
  "crd-missing": crdMissing,
  "chart-image-skew": chartImageSkew,
  "image-unavailable": imageUnavailable,
  "daemonset-not-ready": checkReadiness,
  "taint-not-tolerated": checkTaints,
  "cgroup-driver-mismatch": cgroupDriverMismatch,
  "olm-install-stuck": olmInstallStuck,
  "release-pending": releasePending,
  "release-version-unserved": releaseVersionUnserved,
  "crd-terminating": crdTerminating,
  "crd-not-established": crdNotEstablished,
  "stored-versions-stale": storedVersionsStale,
  "managed-fields-stale": managedFieldsStale,
  "conversion-webhook-down": conversionWebhookDown,
  "hook-failed": hookFailed,
};

/** Runs every check. What could not be looked at is reported as `check-skipped`, with the severity `info`. */
export async function diagnose(cluster: Cluster, scope: Scope = {}): Promise<Finding[]> {
  const evidence = new Evidence(cluster, scope);
  const findings: Finding[] = [];
  const refusals = new Map<string, string[]>();
  for (const [code, check] of Object.entries(CHECKS)) {
    try {
      findings.push(...(await check(evidence)));
    } catch (error) {
      if (!isApiError(error)) throw error;
      const [, verb, resource] = /cannot (\w+) resource "([^"]+)"/.exec(error.message) ?? [];
      const why = resource ? `no right to ${verb} ${resource}` : excerpt(error.message);
      refusals.set(why, [...(refusals.get(why) ?? []), code]);
    }
  }
  const gaps = [
    ...[...refusals].map(([why, codes]) => `${why}, so not checked: ${codes.join(", ")}`),
    ...evidence.gaps,
  ];
  return [...findings, ...gaps.map((message): Finding => ({ code: "check-skipped", severity: "info", message }))];
}
