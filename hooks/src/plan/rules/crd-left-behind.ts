import { shellWord, type Finding } from "../../model/finding.js";
import { objectName } from "../../model/kube.js";
import type { Observed } from "../../model/observed.js";
import { listUsers } from "../../model/users.js";

const LEFT = "was in the previous chart and is not in this one, so it stays as it is";

/** With no record, nothing says who else may use it, so it is only named. */
export function crdsLeftBehind({ leftBehind }: Observed): Finding[] {
  return leftBehind.map(({ name: crd, objects }): Finding => {
    const code = "crd-left-behind";
    if (objects?.count === 0)
      return { code, severity: "info", crd, message: `${LEFT}. It has no objects`, remedy: "Delete it by hand." };
    const examples = objects?.first.map((metadata) => objectName({ metadata })) ?? [];
    const named = objects
      ? `, which the new operator may ignore: ${listUsers({ count: objects.count, examples })}`
      : "";
    const remedy = `See what is left, and delete the CRD by hand once nothing needs it:\nkubectl get ${shellWord(crd)} --all-namespaces`;
    return {
      code,
      severity: "warning",
      crd,
      object: examples[0],
      message: `${LEFT}, with its objects${named}`,
      remedy,
    };
  });
}
