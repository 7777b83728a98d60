import { ignoring } from "../cluster/errors.js";
import type { Crd } from "../model/crd.js";
import { counted, type Finding } from "../model/finding.js";
import { objectName } from "../model/kube.js";
import { nameSome } from "../workloads/name-some.js";
import type { Evidence } from "./evidence.js";
import { objectsOf, readCrds } from "./read/crds.js";

export async function crdTerminating(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const crd of (await readCrds(evidence)).filter(({ metadata }) => metadata.deletionTimestamp)) {
    const { name, deletionTimestamp, finalizers = [] } = crd.metadata;
    const held = await heldObjects(evidence, crd).catch(ignoring());
    findings.push({
      code: "crd-terminating",
      severity: "error",
      crd: name,
      message: `has been Terminating since ${deletionTimestamp}, held by ${nameSome(finalizers)}${held ? `; ${held}` : ""}`,
      remedy:
        "A deletion can't be undone: save the objects that are left. Then run the controller that owns the finalizers,\n" +
        "so that it can clean up. Removing a finalizer by hand skips that clean-up.",
    });
  }
  return findings;
}

async function heldObjects(evidence: Evidence, crd: Crd): Promise<string | undefined> {
  const names: string[] = [];
  const finalizers = new Set<string>();
  for await (const object of objectsOf(evidence, crd)) {
    if (object.metadata.finalizers?.length) names.push(objectName(object));
    for (const finalizer of object.metadata.finalizers ?? []) finalizers.add(finalizer);
  }
  if (names.length === 0) return undefined;
  return `${counted(names.length, "object")} (${nameSome(names)}) still held by ${nameSome([...finalizers])}`;
}
