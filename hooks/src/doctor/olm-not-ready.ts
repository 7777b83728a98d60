import type { Finding } from "../model/finding.js";
import { objectName, type KubeObject } from "../model/kube.js";
import { valueAt } from "../model/path.js";
import { isOwnedBy } from "../workloads/objects.js";
import { isOverdue } from "../workloads/pod-trouble.js";
import { complaintOf, conditionsIn, textOf, withReason, type Complaint } from "./conditions.js";
import type { Evidence } from "./evidence.js";
import { readOlm, readOlmV1 } from "./read/olm.js";

type Judge = (object: KubeObject, evidence: Evidence) => Complaint | undefined;

const field = (object: KubeObject, ...path: string[]): string => textOf(valueAt(object, ["status", ...path]));

const JUDGES: Record<string, Judge> = {
  ClusterServiceVersion(csv, evidence) {
    const [phase, reason] = [field(csv, "phase"), field(csv, "reason")];
    if (phase === "Succeeded" || reason === "Copied") return undefined;
    const since = field(csv, "lastTransitionTime") || csv.metadata.creationTimestamp;
    const isStuck = phase === "Failed" || reason === "RequirementsNotMet" || isOverdue(since, evidence.cluster.now());
    const text = withReason(phase ? `is ${phase}` : "has no phase", reason, field(csv, "message"));
    return { severity: isStuck ? "error" : "warning", text };
  },
  // Its spec names only packages and catalogs, which the message needs.
  Subscription: (subscription, { cluster }) => complaintOf({ ...subscription, spec: undefined }, cluster.now()),
  InstallPlan(plan) {
    const phase = field(plan, "phase");
    if (phase === "RequiresApproval") return { severity: "warning", text: "waits for someone to set spec.approved" };
    const [condition] = conditionsIn(valueAt(plan, ["status", "conditions"]));
    const text = withReason("is Failed", condition?.reason, condition?.message ?? field(plan, "message"));
    return phase === "Failed" ? { severity: "error", text } : undefined;
  },
  CatalogSource(catalog) {
    const state = field(catalog, "connectionState", "lastObservedState");
    if (["", "READY", "IDLE"].includes(state)) return undefined;
    return { severity: state === "CONNECTING" ? "warning" : "error", text: `is not ready (${state})` };
  },
};

/** OLM's kinds have phases, and conditions that are a history, so each is read in its own way. */
export async function olmNotReady(evidence: Evidence): Promise<Finding[]> {
  const subscriptions = await readOlm<KubeObject>(evidence, "subscriptions");
  // An InstallPlan outlives its upgrade.
  const isSuperseded = (plan: KubeObject): boolean =>
    subscriptions.some(
      (owner) => isOwnedBy(plan, owner) && ![plan.metadata.name, ""].includes(field(owner, "installPlanRef", "name")),
    );
  const findings: Finding[] = [];
  for (const [kind, judge] of Object.entries(JUDGES)) {
    for (const object of await readOlm<KubeObject>(evidence, `${kind.toLowerCase()}s`)) {
      evidence.saw("OLM object");
      const complaint = kind === "InstallPlan" && isSuperseded(object) ? undefined : judge(object, evidence);
      if (!complaint) continue;
      const { severity, text: message } = complaint;
      findings.push({ code: "olm-not-ready", severity, object: `${kind} ${objectName(object)}`, message });
    }
  }
  return [...findings, ...(await ofOlmV1(evidence))];
}

/** Its conditions are ordinary ones. An extension names the namespace that it installs into. */
async function ofOlmV1(evidence: Evidence): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const kind of ["ClusterExtension", "ClusterCatalog"]) {
    for (const object of await readOlmV1(evidence, `${kind.toLowerCase()}s`)) {
      const { namespace } = evidence.scope;
      if (namespace && (valueAt(object, ["spec", "namespace"]) ?? namespace) !== namespace) continue;
      evidence.saw("OLM object");
      const { severity, text: message = "" } =
        complaintOf({ ...object, spec: undefined }, evidence.cluster.now()) ?? {};
      if (severity)
        findings.push({ code: "olm-not-ready", severity, object: `${kind} ${objectName(object)}`, message });
    }
  }
  return findings;
}
