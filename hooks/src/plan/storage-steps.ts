import { storageVersion, usesWebhook, type CrdSpec } from "../model/crd.js";
import { counted } from "../model/finding.js";
import type { ObservedCrd } from "../model/observed.js";
import type { CrdAction, ObjectPass, Stage, Step } from "../model/step.js";
import { sameConversion, withStorage } from "./bridge.js";
import { hasHadPass, isSpent, type PlanContext } from "./context.js";
import { droppedVersions, needsRewrite, storedVersions } from "./course.js";
import { advance, storageSwitch } from "./crd-write.js";
import { describePass } from "./describe.js";
import { convertedBridge } from "./final.js";

/** Even with `--settle 0s`: an API server takes a moment to notice that storage has switched. */
export const LEAST_SETTLE_MS = 1_000;

export function conversionSteps(crd: ObservedCrd, context: PlanContext): Step[] {
  const { course, unreadable } = crd;
  const { name, live } = course;
  const next = course.shipped.crd.spec;
  const switches = !sameConversion(live.spec, next);
  const steps: Step[] = [];
  if (switches) {
    // The old webhook goes with the old operator, and the new operator may not start until objects convert.
    const stage = usesWebhook(live.spec) ? "repoint" : "convert";
    const description = usesWebhook(next) ? "convert by the shipped webhook" : "stop converting by webhook";
    steps.push(crdStep(crd, stage, "switch-conversion", convertedBridge(course), description, context));
  }
  const needsWebhook = usesWebhook(next) && (switches || needsRewrite(course) || unreadable !== undefined);
  if (needsWebhook && !isSpent(context.spent, "wait-webhook", name)) {
    const undo = usesWebhook(live.spec) ? undefined : live.spec.conversion;
    const description = "wait for the conversion webhook";
    steps.push({ stage: "convert", action: "wait-webhook", crd: name, description, course, undo });
  }
  return steps;
}

/** What is left to do to the objects; undefined when nothing is. */
export function objectPass(
  crd: ObservedCrd,
  final: CrdSpec,
  keepsVersion: boolean,
  { observed }: PlanContext,
): ObjectPass | undefined {
  const { course, survey } = crd;
  const revision = keepsVersion && !usesWebhook(final) ? "bothShapes" : "finish";
  const changes = (survey?.changes[revision] ?? 0) > 0;
  const versions = [storageVersion(final), ...final.versions].map(({ name }) => name);
  const relabels = [...(survey?.versionsNamed.keys() ?? [])].some((version) => !versions.includes(version));
  if (!changes && !relabels && !needsRewrite(course)) return undefined;
  const rewrite = needsRewrite(course)
    ? { after: storageSwitch(course, course.live.spec, observed.now)?.rewrittenTo }
    : undefined;
  return {
    course,
    revision: changes ? revision : undefined,
    changesStatus: changes && survey?.changesStatus === true,
    versions,
    rewrite,
  };
}

export function objectSteps(crd: ObservedCrd, pass: ObjectPass, context: PlanContext): Step[] {
  const { course } = crd;
  const { name, live } = course;
  const { observed, settings, spent } = context;
  const canRead = course.bridge.versions.some(({ served }) => served);
  if (!canRead || isSpent(spent, "rewrite", name) || isSpent(spent, "migrate", name)) return [];
  const common = { stage: "objects", crd: name } as const;
  const description = describePass(pass, crd.survey);
  if (!pass.rewrite) return [...unserveSteps(crd, pass, context), { ...common, action: "migrate", description, pass }];

  const version = storageVersion(course.shipped.crd.spec).name;
  const switched = withStorage(convertedBridge(course), version);
  const steps: Step[] = [];
  if (storageVersion(live.spec).name !== version) {
    steps.push(crdStep(crd, "switch", "switch-storage", switched, `switch storage to ${version}`, context));
  }
  const since = Date.parse(storageSwitch(course, switched, observed.now)?.since ?? "") || observed.now;
  const until = Math.min(since, observed.now + 1_000) + Math.max(settings.settleMs, LEAST_SETTLE_MS);
  if (until > observed.now) {
    const wait = counted(Math.ceil((until - observed.now) / 1_000), "second");
    steps.push({ ...common, action: "settle", until, description: `wait ${wait} for writes begun before the switch` });
  }
  const trimmed = `remove ${storedVersions(live)
    .filter((stored) => stored !== version)
    .join(", ")} from storedVersions`;
  return [
    ...steps,
    { ...common, action: "rewrite", description, pass },
    { ...common, action: "trim-stored-versions", description: trimmed, live },
  ];
}

/** A client that writes through a dropped version puts it back in managedFields as fast as a pass takes it out. */
function unserveSteps(crd: ObservedCrd, { revision, versions = [] }: ObjectPass, context: PlanContext): Step[] {
  const { name, bridge } = crd.course;
  const going = droppedVersions(crd.course).filter((version) => !versions.includes(version));
  if (revision || going.length === 0 || !context.spent.has(hasHadPass(name))) return [];
  const unserved = bridge.versions.map((version) =>
    going.includes(version.name) ? { ...version, served: false } : version,
  );
  return [
    crdStep(
      crd,
      "switch",
      "stop-serving",
      { ...bridge, versions: unserved },
      `stop serving ${going.join(", ")}`,
      context,
    ),
  ];
}

function crdStep(
  crd: ObservedCrd,
  stage: Stage,
  action: CrdAction,
  spec: CrdSpec,
  description: string,
  { observed }: PlanContext,
): Step {
  return { stage, action, crd: crd.course.name, description, write: advance(crd, spec, "bridge", observed.now) };
}
