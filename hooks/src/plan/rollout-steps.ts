import { failures } from "../model/reading.js";
import type { Observed, ObservedWorkload } from "../model/observed.js";
import { WAVES } from "../model/step.js";
import { firstFew } from "../model/users.js";
import { type PlanContext } from "./context.js";
import { hasTried } from "../model/run-history.js";
import type { ScannedCrd } from "./objects/types.js";
import type { Step } from "./step.js";

/** Rule 2: nothing is taken away while the old operator may still be running. */
export function rolloutSteps(work: Step[], crds: ScannedCrd[], { observed, settings, history }: PlanContext): Step[] {
  const hasLaterWork = work.some(({ wave }) => WAVES.indexOf(wave) > WAVES.indexOf("operator"));
  const waits = settings.waitFor.length > 0 || (hasLaterWork && observed.self.release !== undefined);
  if (!waits || hasTried(history, "wait-rollout")) return [];
  const { workloads = [] } = observed;
  const description =
    settings.phase === "pre" || workloads.length > 0
      ? describeWait(workloads)
      : `go on with no wait: the release has no Deployment or StatefulSet`;
  const leaving = crds.filter(
    ({ upgrade: { name, readings } }) =>
      failures(readings).length === 0 &&
      work.some(({ crd, action, wave }) => crd === name && action === "switch-conversion" && wave === "convert"),
  );
  const webhooks = leaving.map(({ upgrade }) => upgrade.live.spec);
  const all: Step = { wave: "rollout", action: "wait-rollout", description, workloads, webhooks };

  const early = work.flatMap(({ wave, crd }) => (wave === "early-resources" && crd ? operatorsOf(crd, observed) : []));
  if (early.length === 0 || hasTried(history, "wait-rollout", "operator")) return [all];
  const operators = [...new Set(early)];
  const first = { wave: "operator", fingerprint: "operator", workloads: operators } as const;
  return [{ ...all, ...first, description: describeWait(operators) }, all];
}

/** Empty unless they are known, and the release has other workloads beside them. */
export function operatorsOf(crd: string, { workloads = [] }: Observed): ObservedWorkload[] {
  const operators = workloads.filter(({ operates }) => operates?.includes(crd));
  return operators.length < workloads.length ? operators : [];
}

function describeWait(workloads: ObservedWorkload[]): string {
  const names = workloads.map(({ kind, namespace, name }) => `${kind} ${namespace}/${name}`);
  return `wait for the rollout of ${firstFew(names, 3) || "the operator"}`;
}
