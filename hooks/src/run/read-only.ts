import { CRDS } from "../cluster/paths.js";
import { admissionFor, type AdmissionController } from "../model/admission.js";
import type { Finding } from "../model/finding.js";
import { firstFew } from "../model/users.js";
import type { Step } from "../plan/step.js";

export const REVISIONS_UNREAD = skipped(
  "Helm's revisions can't be read, so whatever one of them may name is planned to stay, and CRDs that the chart has dropped may be missed",
);

/** What preflight would have asked of the server for these steps, and a read-only plan can't. */
export function checksLeft(steps: readonly Step[], admission: AdmissionController[]): Finding[] {
  const { mutating, validating } = admissionFor(admission, CRDS.group, CRDS.plural);
  const ofCrds = [...mutating, ...validating];
  const ofObjects = steps.flatMap((step) =>
    "pass" in step && step.pass ? [...step.pass.admission.mutating, ...step.pass.admission.validating] : [],
  );
  const checks = [
    steps.some((step) => "write" in step) &&
      `the API server${ofCrds.length > 0 ? `, or ${firstFew(ofCrds, 3)},` : ""} accepts the CRDs`,
    ofObjects.length > 0 && `${firstFew([...new Set(ofObjects)], 3)} lets objects be written unchanged`,
    steps.some(({ action }) => action === "apply-resource") && "it accepts the carried resources",
    "whoever upgrades has the permissions",
  ];
  return [skipped(`--read-only leaves unchecked whether ${checks.filter(Boolean).join("; whether ")}`)];
}

function skipped(message: string): Finding {
  return { code: "check-skipped", severity: "info", message };
}
