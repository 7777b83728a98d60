import type { Finding } from "../../model/finding.js";
import type { ObservedCrd } from "../../model/observed.js";
import { formatPath } from "../../model/path.js";
import { listUsers } from "../../model/users.js";

export function fieldsInUse({ course, survey }: ObservedCrd): Finding[] {
  return (survey?.fieldsInUse ?? []).map((users) => ({
    code: "field-in-use",
    severity: "warning",
    crd: course.name,
    object: users.examples[0]?.split(" ")[0],
    path: formatPath(users.path),
    message: `stays in the schema, as it is set by ${listUsers(users)}`,
    remedy: "Remove it from those objects and their sources, or add a migration. A later run then removes it.",
  }));
}
