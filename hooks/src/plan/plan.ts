import type { Course } from "../model/course.js";
import { counted, type Finding } from "../model/finding.js";
import { digest } from "../model/json.js";
import { objectName } from "../model/kube.js";
import type { ObservedCrd } from "../model/observed.js";
import type { Release, ShippedCrd } from "../model/release.js";
import { phaseOf, STAGES, writes, type BackupScope, type Plan, type Step } from "../model/step.js";
import { withAllowances } from "./allow.js";
import { crdNameOf } from "./carried.js";
import { isSpent, type Part, type PlanContext } from "./context.js";
import { migrationsOf, shipperOf } from "./course.js";
import { creation } from "./crd-write.js";
import { onlyAdd } from "./only-add.js";
import { planPrune, type IsLeaving } from "./prune.js";
import { leaving } from "./replaced.js";
import { planResources } from "./resources.js";
import { competingWriter } from "./rules/competing-writer.js";
import { conversionChanged } from "./rules/conversion-changed.js";
import { crdTerminating } from "./rules/crd-terminating.js";
import { crdTooLarge } from "./rules/crd-too-large.js";
import { defaultChanged } from "./rules/default-changed.js";
import { migrationUnfinished } from "./rules/migration-unfinished.js";
import { migrationsUnused } from "./rules/migration-unused.js";
import { nameConflicts } from "./rules/name-conflict.js";
import { notAhead } from "./rules/not-ahead.js";
import { olmManaged } from "./rules/olm-managed.js";
import { recordUnreadable } from "./rules/record-unreadable.js";
import { scopeChanged } from "./rules/scope-changed.js";
import { upgradeCrd } from "./upgrade-crd.js";

/** The rules that need only a CRD's two copies. */
const RULES: ((course: Course) => Finding[])[] = [
  scopeChanged,
  crdTerminating,
  recordUnreadable,
  notAhead,
  competingWriter,
  olmManaged,
  defaultChanged,
  conversionChanged,
];

/** Everything that is left to do, in order, and what stands in the way. */
export function planUpgrade(release: Release, context: PlanContext): Plan {
  const { observed, settings, spent } = context;
  const going = leaving(observed, spent);
  const isLeaving: IsLeaving = (crd, name) =>
    going.some((reference) => crdNameOf(reference) === crd && objectName({ metadata: reference }) === name);
  const parts = [
    ...observed.absent.map((shipped) => planCreate(shipped, release, context)),
    ...observed.present.map((crd) => planCrd(crd, context)),
    planResources(release, context),
    ...observed.departed.map((crd) => planPrune(crd, isLeaving, context)),
  ];
  const work = parts.flatMap(({ steps }) => steps);
  const all = inOrder([...work, ...rolloutSteps(work, context)]);
  const steps = all.filter((step) => settings.phase !== "pre" || phaseOf(step) === "pre");
  const findings = [
    ...release.findings,
    ...observed.findings,
    ...migrationsUnused(release),
    ...nameConflicts(observed),
    ...parts.flatMap((part) => part.findings),
  ];
  return {
    steps: withBackup(steps, parts, context),
    later: all.slice(steps.length),
    findings: withAllowances(findings, settings.allow),
  };
}

function planCreate(shipped: ShippedCrd, release: Release, { observed }: PlanContext): Part {
  const { metadata, spec } = shipped.crd;
  const write = creation(shipped, shipperOf(shipped.crd, observed.self), migrationsOf(release, metadata.name));
  const served = spec.versions.filter((version) => version.served).map(({ name }) => name);
  const description = served.length > 0 ? `create it, serving ${served.join(", ")}` : "create it";
  return {
    steps: [{ stage: "prepare", action: "create", crd: metadata.name, description, write }],
    findings: crdTooLarge(write),
  };
}

function planCrd(crd: ObservedCrd, context: PlanContext): Part {
  if (crd.outOfTime) return { steps: [], findings: migrationUnfinished(crd, context) };
  const part = crd.course.standing.kind === "ahead" ? upgradeCrd(crd, context) : onlyAdd(crd, context);
  const findings = [...RULES.flatMap((rule) => rule(crd.course)), ...(crd.survey?.findings ?? []), ...part.findings];
  return { ...part, findings };
}

/** Rule 2: nothing is taken away while the old operator may still be running. */
function rolloutSteps(work: Step[], { observed, settings, spent }: PlanContext): Step[] {
  const hasLaterWork = work.some(({ stage }) => STAGES.indexOf(stage) > STAGES.indexOf("rollout"));
  const waits = settings.waitFor.length > 0 || (hasLaterWork && observed.self.release !== undefined);
  if (!waits || isSpent(spent, "wait-rollout", "")) return [];
  return [{ stage: "rollout", action: "wait-rollout", description: "wait for the operator to roll out" }];
}

/** Within a stage, CRDs are written before any object, and a wait for an object comes last. */
function inOrder(steps: Step[]): Step[] {
  const place = (step: Step): number => ("write" in step ? 0 : step.action === "wait-condition" ? 2 : 1);
  return steps.toSorted((a, b) => STAGES.indexOf(a.stage) - STAGES.indexOf(b.stage) || place(a) - place(b));
}

/** Rule 6: one backup, before the first write. It is topped up when more comes to be at risk. */
function withBackup(steps: Step[], parts: Part[], { observed, spent }: PlanContext): Step[] {
  const wanted = parts.flatMap(({ backup }) => backup ?? []);
  const first = steps.find(writes);
  if (wanted.length === 0 || first === undefined) return steps;
  const searches = wanted.flatMap((part) => part.searches ?? []);
  const atRisk = searches.map(({ course }) => observed.present.find((crd) => crd.course === course)?.survey?.atRisk);
  const takesAll = searches.some(({ all }) => all);
  const scope: BackupScope = {
    crds: [...new Set(wanted.flatMap(({ crds }) => crds ?? []))],
    searches,
    resources: wanted.flatMap(({ resources }) => resources ?? []),
    begun: observed.present.filter(({ course }) => hasBegun(course)).map(({ course }) => course.name),
    bytes: takesAll ? undefined : atRisk.reduce((sum, risk) => sum + (risk?.bytes ?? 0), 0),
  };
  const subjects = [...scope.crds, ...scope.resources.map(({ live }) => live)].map(({ metadata }) => metadata.uid);
  const fingerprint = digest([subjects, atRisk.map((risk) => risk?.fingerprint)]);
  if (isSpent(spent, "backup", fingerprint)) return steps;
  const unsearched = scope.resources.filter(
    ({ reference }) => !searches.some(({ course }) => course.name === crdNameOf(reference)),
  );
  const count = atRisk.reduce((sum, risk) => sum + (risk?.count ?? 0), unsearched.length);
  const description = `back up ${counted(scope.crds.length, "CRD")} and ${takesAll ? "their objects" : counted(count, "object")}`;
  const backup: Step = { stage: first.stage, action: "backup", scope, fingerprint, description };
  return steps.toSpliced(
    steps.findIndex(({ stage }) => stage === first.stage),
    0,
    backup,
  );
}

function hasBegun({ record, shipper }: Course): boolean {
  return (
    record?.owners.some((owner) => owner.content === shipper.content) || record?.source?.content === shipper.content
  );
}
