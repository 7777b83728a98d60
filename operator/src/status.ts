import { counted } from "../../hooks/src/model/finding.js";
import type { Condition } from "../../hooks/src/model/kube.js";
import { daemonSetNotReady } from "../../hooks/src/workloads/daemonset-not-ready.js";
import { hasGpu } from "../../hooks/src/workloads/gpu-nodes.js";
import { nameSome } from "../../hooks/src/workloads/name-some.js";
import { isReady, podsOf } from "../../hooks/src/workloads/pods.js";
import { nodeOf, selects } from "../../hooks/src/workloads/scheduling.js";
import { taintNotTolerated } from "../../hooks/src/workloads/taint-not-tolerated.js";
import type { DaemonSet, Node, Pod } from "../../hooks/src/workloads/types.js";
import type { Owner, Status } from "./api.js";
import type { Refusal } from "./placement.js";

export interface Surroundings {
  pods: readonly Pod[];
  nodes: readonly Node[];
  now: number;
}

type Verdict = Pick<Condition, "status" | "reason" | "message">;

const REASONS: Record<string, string> = {
  "daemonset-not-ready": "DaemonSetNotReady",
  "taint-not-tolerated": "TaintNotTolerated",
};

/** `Reconciled` says that the operator has acted on this generation; `Ready`, that the plugin runs where it should. */
export function statusOf(owner: Owner, outcome: DaemonSet | Refusal, around: Surroundings): Status {
  const refused = "reason" in outcome;
  const failed = refused && outcome.reason === "ApplyFailed";
  const verdicts: Record<string, Verdict> = {
    Reconciled: failed ? { status: "False", ...outcome } : { status: "True", reason: "Reconciled", message: "" },
    Ready: refused ? { status: "False", ...outcome } : readiness(outcome, around),
  };
  const conditions = Object.entries(verdicts).map(([type, verdict]) => {
    const before = owner.status?.conditions?.find((old) => old.type === type && old.status === verdict.status);
    const lastTransitionTime = before?.lastTransitionTime ?? new Date(around.now).toISOString().slice(0, 19) + "Z";
    return { type, ...verdict, observedGeneration: owner.metadata.generation, lastTransitionTime };
  });
  const counts = refused ? undefined : outcome.status;
  return { desiredNodes: counts?.desiredNumberScheduled ?? 0, readyNodes: counts?.numberReady ?? 0, conditions };
}

function readiness(daemonSet: DaemonSet, around: Surroundings): Verdict {
  const workloads = { daemonSets: [daemonSet], ...around };
  const findings = [...daemonSetNotReady(workloads), ...taintNotTolerated(workloads)];
  if (findings[0]) {
    const message = findings.map(({ object, message, remedy }) => `${object} ${message}. ${remedy}`).join("\n");
    return { status: "False", reason: REASONS[findings[0].code], message };
  }

  const selected = around.nodes.filter((node) => selects(daemonSet.spec.template.spec, node));
  if (selected.length === 0) {
    const message = around.nodes.some(hasGpu)
      ? "It selects no labelled GPU node that another policy or pool does not take."
      : "The cluster has no GPU node. Run Node Feature Discovery, or label each: nvidia.com/gpu.present=true";
    return { status: "True", reason: "NoGpuNodes", message };
  }

  const {
    observedGeneration,
    desiredNumberScheduled = 0,
    updatedNumberScheduled = 0,
    numberReady = 0,
  } = daemonSet.status ?? {};
  const current = observedGeneration === daemonSet.metadata.generation;
  if (current && numberReady > 0 && Math.min(updatedNumberScheduled, numberReady) >= desiredNumberScheduled) {
    return { status: "True", reason: "Running", message: `The device plugin runs on ${counted(numberReady, "node")}.` };
  }
  const ready = new Set(podsOf(daemonSet, around.pods).filter(isReady).map(nodeOf));
  const waiting = selected.map(({ metadata }) => metadata.name).filter((name) => !ready.has(name));
  const message = waiting.length > 0 ? `Waiting for ${nameSome(waiting)}.` : "The DaemonSet is rolling out.";
  return { status: "False", reason: "Progressing", message };
}
