import type { Crd } from "../model/crd.js";
import { CARRIED_BY, HELM_NAME } from "../model/deployer.js";
import { counted, type Finding } from "../model/finding.js";
import { objectName, type Metadata } from "../model/kube.js";
import { complaintOf } from "./conditions.js";
import { inEachCrd } from "./each-crd.js";
import type { Evidence } from "./evidence.js";
import { objectsOf } from "./read/crds.js";
import { OLM_GROUP, OLM_V1_GROUP } from "./read/olm.js";

const MOST_NAMED = 20;

/** What operators say of their own resources. */
export function conditionFailed(evidence: Evidence): Promise<Finding[]> {
  return inEachCrd(evidence, async (crd) => {
    evidence.saw("CRD");
    return [OLM_GROUP, OLM_V1_GROUP].includes(crd.spec.group) ? [] : failedIn(evidence, crd);
  });
}

async function failedIn(evidence: Evidence, crd: Crd): Promise<Finding[]> {
  const common = { code: "condition-failed", crd: crd.metadata.name };
  const findings: Finding[] = [];
  for await (const object of objectsOf(evidence, crd, { whole: true, namespace: evidence.scope.namespace })) {
    if (isAnothers(evidence, object.metadata)) continue;
    evidence.saw("custom resource");
    const complaint = complaintOf(object, evidence.cluster.now());
    if (complaint)
      findings.push({ ...common, severity: complaint.severity, object: objectName(object), message: complaint.text });
  }
  findings.sort((a, b) => a.severity.localeCompare(b.severity));
  const rest = findings.splice(MOST_NAMED);
  const message = `and ${counted(rest.length, "more object")} with a failed condition`;
  return rest[0] ? [...findings, { ...common, severity: rest[0].severity, message }] : findings;
}

function isAnothers({ scope: { release } }: Evidence, { annotations = {} }: Metadata): boolean {
  const owner = annotations[CARRIED_BY]?.split("/")[1] ?? annotations[HELM_NAME];
  return release !== undefined && owner !== undefined && owner !== release;
}
