import { ignoring } from "../cluster/errors.js";
import { shellWord, type Finding } from "../model/finding.js";
import type { Condition, Metadata } from "../model/kube.js";
import { withReason } from "./conditions.js";
import type { Evidence } from "./evidence.js";

// What every install depends on, and none owns.

type Namespace = { metadata: Metadata; status?: { conditions?: Condition[] } };
type ApiService = Namespace & { spec: { service?: { namespace: string; name: string } } };

async function readNamespaces(evidence: Evidence): Promise<Namespace[]> {
  const { namespace: name } = evidence.scope;
  if (!name) return evidence.list<Namespace>("v1", "namespaces", { fieldSelector: "status.phase=Terminating" });
  const own = await evidence.get<Namespace>("v1", "namespaces", { name });
  return own?.metadata.deletionTimestamp ? [own] : [];
}

export async function namespaceTerminating(evidence: Evidence): Promise<Finding[]> {
  return (await readNamespaces(evidence)).map(({ metadata, status }) => {
    const holds = (status?.conditions ?? []).filter((condition) => condition.status === "True");
    const reasons = holds.map(({ type, reason, message }) => withReason(type, reason, message));
    return {
      code: "namespace-terminating",
      severity: evidence.scope.namespace || evidence.ageMs(metadata.deletionTimestamp) > 60_000 ? "error" : "warning",
      object: `Namespace ${metadata.name}`,
      message: [
        `has been Terminating since ${metadata.deletionTimestamp}, so nothing can be created in it`,
        ...reasons,
      ].join("; "),
      remedy: "It goes once every API answers, and the finalizers of what is left in it have run.",
    };
  });
}

/** One that is down fails discovery, and so Helm, many operators' start, and every namespace's deletion. */
export async function apiServiceDown(evidence: Evidence): Promise<Finding[]> {
  const { namespace } = evidence.scope;
  const all = await evidence.list<ApiService>("apiregistration.k8s.io/v1", "apiservices", { namespace: "" });
  evidence.saw("APIService", all.filter(({ spec }) => spec.service).length);
  const findings: Finding[] = [];
  for (const { metadata, spec, status } of all) {
    const available = status?.conditions?.find(({ type }) => type === "Available");
    if (!spec.service || !available || available.status === "True") continue;
    const isHeldUp = (await readNamespaces(evidence).catch(ignoring(403)))?.length;
    findings.push({
      code: "apiservice-down",
      severity: !namespace || spec.service.namespace === namespace || isHeldUp ? "error" : "warning",
      object: `APIService ${metadata.name}`,
      message: withReason("is not available", available.reason, available.message),
      remedy: `Get the Service ${spec.service.namespace}/${spec.service.name} to answer. If its server has gone for good:\nkubectl delete apiservice ${shellWord(metadata.name)}`,
    });
  }
  return findings;
}
