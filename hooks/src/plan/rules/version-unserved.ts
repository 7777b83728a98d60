import type { Course } from "../../model/course.js";
import { versionNamed, type CrdSpec } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import { droppedVersions } from "../course.js";

/** The garbage collector looks an owner up by the version that its dependent names. */
export function versionsUnserved(course: Course, final: CrdSpec): Finding[] {
  return droppedVersions(course)
    .filter((version) => !versionNamed(final, version)?.served)
    .map((version) => ({
      code: "version-unserved",
      severity: "warning",
      crd: course.name,
      message: `${version} stops being served, and objects whose ownerReferences name it are then never garbage-collected`,
      remedy: "The operator should write its ownerReferences again, at a served version.",
    }));
}
