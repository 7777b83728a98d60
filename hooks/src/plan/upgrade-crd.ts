import { storageVersion, usesWebhook, type CrdSpec } from "../model/crd.js";
import type { ObservedCrd } from "../model/observed.js";
import type { ObjectPass, Step } from "../model/step.js";
import { specDigest } from "../schema/normalise.js";
import { specTakesAway, withStorage } from "./bridge.js";
import type { Part, PlanContext } from "./context.js";
import { hasNewMigrations, needsRewrite } from "./course.js";
import { advance, differs } from "./crd-write.js";
import { describeChange } from "./describe.js";
import { convertedBridge, finalSpec } from "./final.js";
import { copySteps } from "./only-add.js";
import { crdTooLarge } from "./rules/crd-too-large.js";
import { fieldsInUse } from "./rules/field-in-use.js";
import { migrationUnfinished } from "./rules/migration-unfinished.js";
import { isBlind, unchecked } from "./rules/unchecked.js";
import { versionsInUse } from "./rules/version-in-use.js";
import { versionsUnserved } from "./rules/version-unserved.js";
import { conversionSteps, objectPass, objectSteps } from "./storage-steps.js";

/** The steps for a CRD whose shipped copy is ahead of the live one. */
export function upgradeCrd(crd: ObservedCrd, context: PlanContext): Part {
  const { course, survey } = crd;
  const kept = versionsInUse(crd, context.observed);
  const fields = (survey?.fieldsInUse ?? []).map(({ path }) => path);
  const final = finalSpec(course, fields, kept.versions);
  const pass = objectPass(crd, final, kept.versions.length > 0, context);
  const middle = [...conversionSteps(crd, context), ...(pass ? objectSteps(crd, pass, context) : [])];
  const findings = [...kept.findings, ...fieldsInUse(crd), ...unchecked(crd)];

  const changes = specDigest(final) !== specDigest(course.live.spec);
  const needsBridge =
    pass !== undefined ||
    middle.length > 0 ||
    course.rescues ||
    hasNewMigrations(course) ||
    (changes && specTakesAway(course.live.spec, final));
  const ending = needsBridge ? bridged(crd, final, middle, pass, context) : direct(crd, final, context);
  const specs = ending.steps.flatMap((step) => ("write" in step ? [step.write] : []));
  return {
    steps: ending.steps,
    findings: [...findings, ...ending.findings, ...specs.flatMap(crdTooLarge).slice(0, 1)],
    backup: specs.length > 0 || pass ? backupFor(crd, pass, changes) : undefined,
  };
}

/** When nothing is taken away, the bridge is the final CRD. */
function direct(crd: ObservedCrd, final: CrdSpec, { observed }: PlanContext): Part {
  const { course } = crd;
  const write = advance(crd, final, final === course.shipped.crd.spec ? "final" : "kept", observed.now);
  const { record, self } = course;
  const hasNothingToRecord = record === undefined && self.release === undefined && self.appVersion === undefined;
  if (!differs(write, hasNothingToRecord ? { ...course, record: write.record } : course)) {
    return { steps: [], findings: [] };
  }
  const change = describeChange(course.live.spec, final);

  // Between the phases, the old operator may still be running.
  const step: Step =
    course.resumed && record?.stage === "bridge"
      ? { stage: "finish", action: "finalize", description: describeFinal(change), write }
      : { stage: "prepare", action: change ? "apply" : "record", description: change ?? "record this release", write };
  return { steps: [{ ...step, crd: course.name }], findings: [] };
}

function bridged(
  crd: ObservedCrd,
  final: CrdSpec,
  middle: Step[],
  pass: ObjectPass | undefined,
  context: PlanContext,
): Part {
  const { course } = crd;
  const { name, live, bridge, record, resumed } = course;
  const { now } = context.observed;
  const first = advance(crd, bridge, resumed && record && !needsRewrite(course) ? record.stage : "bridge", now);
  const change = describeChange(live.spec, bridge);
  const opening: Step[] = [];
  if (differs(first, course)) {
    const description = change ? `bridge: ${change}` : "record this release";
    opening.push({ stage: "prepare", action: change ? "bridge" : "record", crd: name, description, write: first });
  }
  const steps = [...opening, ...copySteps(crd, opening.length > 0, context), ...middle];

  const willLookAgain = change !== undefined || middle.length > 0;
  if (isBlind(crd) && !willLookAgain) return { steps, findings: [] };
  if (pass && middle.every(({ stage }) => stage !== "objects"))
    return { steps, findings: migrationUnfinished(crd, context) };
  const last = advance(crd, final, final === course.shipped.crd.spec ? "final" : "kept", now);
  if (!differs(last, opening.length > 0 ? first : course)) return { steps, findings: [] };
  const before = withStorage(convertedBridge(course), storageVersion(final).name);
  const description = describeFinal(describeChange(before, final));
  steps.push({ stage: "finish", action: "finalize", crd: name, description, write: last });
  if (final.versions.length < before.versions.length) {
    const work = { action: "verify", before, after: final } as const;
    steps.push({ ...work, stage: "finish", crd: name, description: "check that every object can be read" });
  }
  return { steps, findings: versionsUnserved(course, final) };
}

function describeFinal(change: string | undefined): string {
  return change ? `final: ${change}` : "record that the upgrade is complete";
}

/** Rule 6. A storage rewrite that changes no content needs none. */
function backupFor(
  { course, survey, unreadable }: ObservedCrd,
  pass: ObjectPass | undefined,
  changes: boolean,
): Part["backup"] {
  const { live, shipped, tightens, resumed } = course;
  const all = usesWebhook(live.spec) !== usesWebhook(shipped.crd.spec) && needsRewrite(course) && !unreadable;
  if (!all && pass?.revision === undefined && !(tightens && (changes || !resumed))) return undefined;
  return { crds: [live], searches: all || survey?.atRisk.count ? [{ course, all }] : [] };
}
