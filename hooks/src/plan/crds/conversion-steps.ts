import { describeWebhook, servedVersions, storedVersions, usesWebhook, type CrdSpec } from "../../model/crd.js";
import { shellWord, type Finding } from "../../model/finding.js";
import { equal, stringifyJson } from "../../model/json.js";
import type { WebhookTrial } from "../../model/record.js";
import type { Wave } from "../../model/step.js";
import { withServed } from "../specs/bridge.js";
import { withoutCa } from "../specs/ca-bundle.js";
import { revisionsClaim } from "../removal/claims.js";
import { NOTHING, type Part, type PlanContext } from "../context.js";
import { hasTried } from "../../model/run-history.js";
import { needsRewrite } from "../assess/crd-upgrade.js";
import type { CrdUpgrade } from "../assess/types.js";
import { advance } from "./crd-write.js";
import { convertedBridge } from "../specs/final.js";
import { cleared, decideRemoval } from "../removal/gate.js";
import type { ScannedCrd } from "../objects/types.js";
import type { Step } from "../step.js";

/** What takes a CRD from its live conversion to the shipped one. */
export function planConversion(crd: ScannedCrd, context: PlanContext): Part {
  switch (crd.upgrade.conversion.kind) {
    case "none":
    case "shared":
      return NOTHING;
    case "starting":
      return start(crd, context);
    case "repointing":
      return { steps: repoint(crd, context), findings: [] };
    case "steady":
    case "foreign":
      return { steps: [...waitIfNeeded(crd, context), ...unserve(crd, context)], findings: [] };
    case "ending":
      return { steps: end(crd, context), findings: [] };
  }
}

/** It goes on before its pod is there, as under plain Helm: an operator may not turn ready until it has injected its CA. */
function start(crd: ScannedCrd, context: PlanContext): Part {
  const { upgrade } = crd;
  const spec = convertedBridge(upgrade);
  const steps = [...switchTo(crd, "webhook", context), ...tryOut(crd, "repoint", context)];
  const isPending = context.settings.phase === "pre" && crd.scan?.total !== 0;
  return { steps, findings: isPending ? conversionPending(upgrade, spec) : [] };
}

/** A webhook that still answers is left alone until the new pod is up. */
function repoint(crd: ScannedCrd, context: PlanContext): Step[] {
  const { readings, trial } = crd.upgrade;
  const isWorking = !trial && readings.every(({ outcome }) => outcome === "read");
  const wave = isWorking ? "convert" : "repoint";
  return [...switchTo(crd, wave, context), ...tryOut(crd, wave, context)];
}

function switchTo(crd: ScannedCrd, wave: Wave, context: PlanContext): Step[] {
  const { name, live, wanted, bridge } = crd.upgrade;
  const spec = convertedBridge(crd.upgrade);
  const isOn = usesWebhook(live.spec) && equal(withoutCa(live.spec.conversion), withoutCa(wanted.conversion));
  if (isOn) return [];
  const added = servedVersions(spec).filter((version) => !servedVersions(bridge).includes(version));
  const description = `convert by ${describeWebhook(wanted)}${added.length > 0 ? `, and serve ${added.join(", ")}` : ""}`;
  const write = advance(crd, spec, { stage: "bridge", trial: trialOf(crd.upgrade) }, context);
  return [{ wave, action: "switch-conversion", crd: name, description, write }];
}

/** If the webhook never answers, the CRD gets back the conversion and the served versions that it had. */
function tryOut(crd: ScannedCrd, wave: Wave, context: PlanContext): Step[] {
  const { name, bridge, wanted } = crd.upgrade;
  const { conversion, served } = trialOf(crd.upgrade);
  const before = withServed({ ...bridge, conversion }, (version) => served.includes(version.name));
  const undo = advance(crd, before, { stage: "bridge", trial: null }, context);
  const description = "wait for the conversion webhook";
  const patience = wave === "convert" ? "brief" : "full";
  return [
    {
      wave,
      action: "wait-webhook",
      crd: name,
      fingerprint: `${name} trial`,
      description,
      spec: wanted,
      undo,
      patience,
    },
  ];
}

function trialOf({ trial, bridge }: CrdUpgrade): WebhookTrial {
  return trial ?? { conversion: withoutCa(bridge.conversion) ?? { strategy: "None" }, served: servedVersions(bridge) };
}

function waitIfNeeded({ upgrade, unreadable }: ScannedCrd, { history }: PlanContext): Step[] {
  const { name, wanted } = upgrade;
  if ((!needsRewrite(upgrade) && unreadable === undefined) || hasTried(history, "wait-webhook", name)) return [];
  const description = "wait for the conversion webhook";
  return [{ wave: "convert", action: "wait-webhook", crd: name, description, spec: wanted, patience: "full" }];
}

function unserve(crd: ScannedCrd, context: PlanContext): Step[] {
  const { name, conversion } = crd.upgrade;
  if (conversion.unconvertible.length === 0) return [];
  const description = `stop serving ${conversion.unconvertible.join(", ")}`;
  const write = advance(crd, convertedBridge(crd.upgrade), { stage: "bridge" }, context);
  const verdict = decideRemoval([cleared("the release's webhook is not seen to convert to it")]);
  const evidence = verdict.kind === "remove" ? verdict.evidence : undefined;
  return [{ wave: endingWave(crd.upgrade, context), action: "stop-serving", crd: name, description, write, evidence }];
}

function end(crd: ScannedCrd, context: PlanContext): Step[] {
  const { name, conversion } = crd.upgrade;
  const going = conversion.unconvertible.join(", ");
  const description = `stop converting by webhook${going && `, and serving ${going}`}`;
  const write = advance(crd, convertedBridge(crd.upgrade), { stage: "bridge", trial: null }, context);
  const wave = going ? endingWave(crd.upgrade, context) : "repoint";
  return [{ wave, action: "switch-conversion", crd: name, description, write }];
}

/**
 * A version is served for as long as the outgoing operator can use it. One that is dead already goes at once in a rollback:
 * as the preferred version, it would fail `kubectl get` and hang Helm 4's `--wait`.
 */
function endingWave({ live, conversion, readings, trial, isRollback }: CrdUpgrade, { observed }: PlanContext): Wave {
  const going = readings.filter(({ version }) => conversion.unconvertible.includes(version));
  const isDead = going.every(({ outcome }) => outcome === "failed" || (outcome === "empty" && trial));
  if (!isRollback || !isDead) return "convert";
  // Helm looks up each version in the manifests that it goes from and to.
  const claims = conversion.unconvertible.map((version) => revisionsClaim(observed, live.spec, version));
  return decideRemoval(claims).kind === "remove" ? "webhook" : "repoint";
}

/** `post` may never run, so `pre` says how to take the webhook off again. */
function conversionPending({ name, live, bridge, trial }: CrdUpgrade, spec: CrdSpec): Finding[] {
  const stored = storedVersions(live);
  const paused = servedVersions(spec).filter((version) => !equal(stored, [version]));
  const before = trial?.served ?? servedVersions(bridge);
  const patch = [
    { op: "replace", path: "/spec/conversion", value: { strategy: "None" } },
    ...spec.versions.flatMap((version, i) =>
      version.served && !before.includes(version.name)
        ? [{ op: "replace", path: `/spec/versions/${i}/served`, value: false }]
        : [],
    ),
  ];
  const command = `kubectl patch crd ${shellWord(name)} --type=json --patch ${shellWord(stringifyJson(patch))}`;
  return [
    {
      code: "conversion-pending",
      severity: paused.some((version) => before.includes(version)) ? "warning" : "info",
      crd: name,
      message: `${paused.join(", ")} can't be read until ${describeWebhook(spec)} answers`,
      remedy: `If the new operator never starts, roll back, or else take the webhook off:\n${command}`,
    },
  ];
}
