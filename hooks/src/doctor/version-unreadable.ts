import { readVersions } from "../cluster/read-versions.js";
import { describeWebhook, usesWebhook } from "../model/crd.js";
import { shellWord, type Finding } from "../model/finding.js";
import { describeFailure, failures } from "../model/reading.js";
import { inEachCrd } from "./each-crd.js";
import type { Evidence } from "./evidence.js";

/** A webhook's Service can have ready pods that convert nothing, as after a rollback to an operator without one. */
export function versionUnreadable(evidence: Evidence): Promise<Finding[]> {
  return inEachCrd(evidence, async ({ metadata, spec }) => {
    const readings = await readVersions(evidence.cluster, spec);
    evidence.tried.add("reads at every served version");
    return failures(readings).map((failure) => ({
      code: "version-unreadable",
      severity: "error",
      crd: metadata.name,
      message: describeFailure(failure),
      remedy: usesWebhook(spec)
        ? `Run the operator whose webhook converts it, behind ${describeWebhook(spec)}, and see that the CRD's caBundle verifies that.`
        : `If objects are still stored in a version that has left the CRD, put that version back, and then run:\ncrdlift migrate ${shellWord(metadata.name)}`,
    }));
  });
}
