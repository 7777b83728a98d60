import { ignoring } from "../../cluster/errors.js";
import { CARRIED_BY, HELM_NAME } from "../../model/deployer.js";
import { hideIn, hidesValues } from "../../model/hidden.js";
import { inEachCrd } from "../each-crd.js";
import type { Evidence } from "../evidence.js";
import { objectsOf } from "./crds.js";

/** An operator logs what it reads. The release's own resources are left out: they name its images and components. */
export function withoutTenantStrings(evidence: Evidence, line: string): Promise<string> {
  return evidence.once(`hidden ${line}`, async () => {
    let text = line;
    if (!hidesValues()) return text;
    await inEachCrd(evidence, async (crd) => {
      for await (const object of objectsOf(evidence, crd, { whole: true })) {
        const { annotations = {} } = object.metadata;
        const owner = annotations[CARRIED_BY]?.split("/")[1] ?? annotations[HELM_NAME];
        if (!owner || owner !== evidence.scope.release) text = hideIn(text, { ...object, status: undefined });
      }
      return [];
    }).catch(ignoring(403));
    return text;
  });
}
