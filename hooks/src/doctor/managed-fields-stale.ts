import { versionNamed, type Crd } from "../model/crd.js";
import { counted, shellWord, type Finding } from "../model/finding.js";
import { objectName, splitApiVersion, type Metadata } from "../model/kube.js";
import { nameSome } from "../workloads/name-some.js";
import { inEachCrd } from "./each-crd.js";
import type { Evidence } from "./evidence.js";
import { objectsOf } from "./read/crds.js";

/** An entry that names a version which has left the CRD fails every server-side apply of its object. */
export function managedFieldsStale(evidence: Evidence): Promise<Finding[]> {
  return inEachCrd(evidence, (crd) => staleIn(evidence, crd));
}

async function staleIn(evidence: Evidence, crd: Crd): Promise<Finding[]> {
  const objects: Metadata[] = [];
  const removed = new Set<string>();
  for await (const { metadata } of objectsOf(evidence, crd)) {
    const stale = (metadata.managedFields ?? [])
      .map(({ apiVersion = "" }) => splitApiVersion(apiVersion).version)
      .filter((version) => version !== "" && !versionNamed(crd.spec, version));
    if (stale.length > 0) objects.push({ name: metadata.name, namespace: metadata.namespace });
    for (const version of stale) removed.add(version);
  }
  const [first] = objects;
  if (!first) return [];
  const names = nameSome(objects.map((metadata) => objectName({ metadata })));
  const target = [crd.metadata.name, first.name, ...(first.namespace ? ["-n", first.namespace] : [])];
  return [
    {
      code: "managed-fields-stale",
      severity: "error",
      crd: crd.metadata.name,
      path: "metadata.managedFields",
      message: `${nameSome([...removed])} is removed, and still named in ${counted(objects.length, "object")}, where server-side apply fails: ${names}`,
      remedy:
        "To keep who owns each field, put the version back in the CRD, and let `crdlift upgrade` remove it.\n" +
        "Or forget the owners, for each object:\n" +
        `kubectl patch ${target.map(shellWord).join(" ")} --type=merge -p '{"metadata":{"managedFields":[{}]}}'`,
    },
  ];
}
