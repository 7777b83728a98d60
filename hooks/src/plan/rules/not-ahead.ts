import type { Course } from "../../model/course.js";
import type { Finding } from "../../model/finding.js";
import { describeIdentity } from "../../model/settings.js";
import { specDigest } from "../../schema/normalise.js";

/** Rule 5: says why the CRD won't become the shipped one. */
export function notAhead({ name: crd, standing, shipper, live }: Course): Finding[] {
  if (standing.kind === "ahead" || specDigest(live.spec) === shipper.content) return [];
  const me = describeIdentity(shipper);
  if (standing.kind === "peer") {
    const message = `${standing.other} ships another copy, and nothing says which is newer, so ${me} only adds to it`;
    const remedy = "It becomes exact once both ship the same copy, or one is uninstalled.";
    return [{ code: "shared-crd", severity: "warning", crd, message, remedy }];
  }
  const message = `the installed copy, from ${standing.newer}, is newer than that of ${me}, which removes nothing from it`;
  return [{ code: "newer-installed", severity: "warning", crd, message }];
}
