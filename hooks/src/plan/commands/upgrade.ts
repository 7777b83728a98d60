import type { Finding } from "../../model/finding.js";
import type { Release } from "../../model/release.js";
import { phaseOf, WAVES } from "../../model/step.js";
import { withAllowances } from "../allow.js";
import { inOrder, withBackup } from "../assemble.js";
import type { Part, PlanContext } from "../context.js";
import type { CrdUpgrade, NewCrd } from "../assess/types.js";
import { creation } from "../crds/crd-write.js";
import { onlyAdd } from "../crds/only-add.js";
import { planDeparted } from "../crds/prune.js";
import { planResources } from "../resources/resources.js";
import { rolloutSteps } from "../rollout-steps.js";
import { appliedByArgoCd } from "../rules/applied-by-argocd.js";
import { celRulesLifted } from "../rules/cel-rules-lifted.js";
import { competingWriter } from "../rules/competing-writer.js";
import { crdsLeftBehind } from "../rules/crd-left-behind.js";
import { crdReconciled } from "../rules/crd-reconciled.js";
import { crdTerminating } from "../rules/crd-terminating.js";
import { crdTooLarge } from "../rules/crd-too-large.js";
import { crdVanished } from "../rules/crd-vanished.js";
import { migrationUnfinished } from "../rules/migration-unfinished.js";
import { migrationsUnused } from "../rules/migration-unused.js";
import { planNames } from "../rules/name-conflict.js";
import { notAhead } from "../rules/not-ahead.js";
import { olmManaged } from "../rules/olm-managed.js";
import { recordUnreadable } from "../rules/record-unreadable.js";
import { rolloutHeld } from "../rules/rollout-held.js";
import { rolloutUnseen } from "../rules/rollout-unseen.js";
import { schemasMerged } from "../rules/schemas-merged.js";
import { scopeChanged } from "../rules/scope-changed.js";
import { withDenial } from "../rules/write-denied.js";
import type { ScannedCrd, ShippedCrds } from "../objects/types.js";
import type { Plan, Step } from "../step.js";
import { upgradeCrd } from "../crds/upgrade-crd.js";

/** The rules that need only a CRD's two copies. */
const RULES: ((upgrade: CrdUpgrade) => Finding[])[] = [
  scopeChanged,
  crdTerminating,
  recordUnreadable,
  notAhead,
  competingWriter,
  appliedByArgoCd,
  olmManaged,
  crdReconciled,
  schemasMerged,
];

/** Everything that is left to do, in order, and what stands in the way. */
export function planUpgrade(release: Release, crds: ShippedCrds, context: PlanContext): Plan {
  const { observed, settings, history } = context;
  const shipped = [
    ...crds.missing.map((crd) => planCreate(crd, context)),
    ...crds.present.map((crd) => planCrd(crd, context)),
  ];
  const changing = shipped.flatMap(({ steps }) => steps);
  const parts = [
    planNames(crds, context),
    ...shipped,
    planResources(release, crds.present, changing, context),
    ...planDeparted(crds.present, context),
  ];
  const work = parts.flatMap(({ steps }) => steps);
  const all = inOrder([...work, ...rolloutSteps(work, crds.present, context)]);
  const isLeft = ({ wave }: Step): boolean => history.held.size > 0 && WAVES.indexOf(wave) > WAVES.indexOf("resources");
  const steps = all.filter((step) => (settings.phase === "pre" ? phaseOf(step) === "pre" : !isLeft(step)));
  const findings = [
    ...release.findings,
    ...observed.findings,
    ...migrationsUnused(release),
    ...parts.flatMap((part) => part.findings),
    ...crdsLeftBehind(observed),
    ...rolloutUnseen(steps, observed),
    ...(all.some(isLeft) ? rolloutHeld(history) : []),
  ];
  return {
    steps: withBackup(steps, parts, crds.present, context),
    later: all.slice(steps.length),
    findings: withAllowances(findings, settings.allow),
  };
}

function planCreate(crd: NewCrd, { history }: PlanContext): Part {
  const write = creation(crd, history);
  const served = crd.wanted.versions.filter((version) => version.served).map(({ name }) => name);
  const description = served.length > 0 ? `create it, serving ${served.join(", ")}` : "create it";
  const findings = [
    ...crdVanished(crd),
    ...schemasMerged(crd),
    ...crdTooLarge(write),
    ...celRulesLifted(crd.name, [write.record]),
  ];
  return withDenial(
    { steps: [{ wave: "prepare", action: "create", crd: crd.name, description, write }], findings },
    crd,
    history,
  );
}

function planCrd(crd: ScannedCrd, context: PlanContext): Part {
  const { upgrade, scan } = crd;
  if (crd.outOfTime) return { steps: [], findings: migrationUnfinished(crd, context) };
  const part = movesFrom(crd, context);
  const writes = part.steps.flatMap((step) => ("write" in step ? [step.write] : []));
  const staying = writes.length === 0 || context.settings.phase === "pre" ? upgrade.record : undefined;
  const findings = [
    ...RULES.flatMap((rule) => rule(upgrade)),
    ...(scan?.findings ?? []),
    ...part.findings,
    ...writes.flatMap(crdTooLarge).slice(0, 1),
    ...celRulesLifted(upgrade.name, [...writes.map(({ record }) => record), staying]),
  ];
  return withDenial({ ...part, findings }, upgrade, context.history);
}

function movesFrom(crd: ScannedCrd, context: PlanContext): Part {
  switch (crd.upgrade.state.kind) {
    case "outdated":
    case "returning":
    case "overwritten":
    case "bridged":
    case "retaining":
    case "current":
      return upgradeCrd(crd, context);
    case "rolled-back":
    case "superseded":
    case "contested":
      return onlyAdd(crd, context);
  }
}
