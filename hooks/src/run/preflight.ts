import pMap from "p-map";
import { ignoring, isApiError } from "../cluster/errors.js";
import { CRDS } from "../cluster/paths.js";
import {
  admissionFor,
  describeMutators,
  isAdmissionDenial,
  type Admission,
  type AdmissionController,
} from "../model/admission.js";
import { storedVersions, versionNamed } from "../model/crd.js";
import type { Finding } from "../model/finding.js";
import { crdRejected, shortened } from "../model/refusals.js";
import { writes } from "../model/step.js";
import type { CrdWrite, Plan, Step, StepOf } from "../plan/step.js";
import { normaliseSpec } from "../schema/normalise.js";
import type { RunBackup } from "./backup/run-backup.js";
import { Outdated, type RunContext } from "./context.js";
import { objectPath } from "./observe/resources.js";
import { missingPermissions } from "./permissions.js";
import { FEW_AT_ONCE } from "./pool.js";
import { checksLeft } from "./read-only.js";
import { isPassing, resourceRejected } from "./steps/apply-resource.js";
import { copyUnfinished } from "./steps/object-passes.js";
import { tryPass } from "./steps/pass-objects.js";
import { changedByAdmission, changesSpec, learnFrom, sendCrd } from "./steps/write-crd.js";

export interface Preflight {
  backup: RunBackup;
  admission: AdmissionController[];
  /** Whether the release's namespace, which holds the lock and the backups, is there. */
  hasNamespace: boolean;
  isUninstall?: boolean;
  /** A preview also tries the passes that a run would report on as it goes. */
  isPreview: boolean;
}

/**
 * Rule 1: whatever the server would refuse, in either phase, is found before anything is written. Throws Outdated on a
 * refusal that another plan can allow for.
 */
export async function preflight(context: RunContext, { steps, later }: Plan, options: Preflight): Promise<Finding[]> {
  const { backup, hasNamespace, isUninstall = false } = options;
  if (!steps.some(writes)) return [];
  const all = [...steps, ...later];
  const scope = steps.find((step) => step.action === "backup")?.scope;
  const byReading = async (): Promise<Finding[]> => [
    ...(hasNamespace || isUninstall ? [] : [namespaceMissing(context)]),
    ...(scope ? await backup.checkSize(scope) : []),
  ];
  if (context.settings.readOnly) return [...(await byReading()), ...checksLeft(all, options.admission)];
  const missing = await missingPermissions(context, all, {
    cleanUps: isUninstall,
    locks: hasNamespace || !isUninstall,
  });
  if (missing.length > 0) return missing;
  const sequences = new Map<string, CrdWrite[]>();
  for (const step of all)
    // A seal only closes what the final CRD drops.
    if ("write" in step && step.action !== "seal")
      sequences.set(step.write.name, [...(sequences.get(step.write.name) ?? []), step.write]);
  const admission = admissionFor(options.admission, CRDS.group, CRDS.plural);
  const verdicts = await pMap([...sequences.values()], (sequence) => tryCrd(context, sequence, admission), {
    concurrency: 4,
  });
  if (verdicts.includes("learnt")) throw new Outdated("the server refuses a CRD as it was planned");
  const changing = new Set(
    steps.flatMap((step) => ("write" in step && step.wave === "prepare" && changesSpec(step.write) ? [step.crd] : [])),
  );
  const trials = await pMap(
    all,
    (step) => (changing.has(step.crd) ? Promise.resolve([]) : tryStep(context, step, steps, options)),
    FEW_AT_ONCE,
  );
  return [
    ...verdicts.flatMap((verdict) => (verdict === "learnt" ? [] : verdict)),
    ...trials.flat(),
    ...(await byReading()),
  ];
}

/** The last write first: a fault in it is the author's own, and a bridge would only echo it. */
async function tryCrd(context: RunContext, sequence: CrdWrite[], admission: Admission): Promise<Finding[] | "learnt"> {
  const { cluster, history } = context;
  const isMutated = admission.mutating.length > 0;
  // With no admission to satisfy, only a refusal is worth the whole CRD.
  const isQuick = !isMutated && admission.validating.length === 0;
  const tried = [...new Set([...sequence.slice(-1), ...sequence.slice(0, 1)])];
  for (const write of tried.map(withStoredVersions)) {
    if (isQuick && (await sendCrd(cluster, write, "terse").catch(ignoring(400, 403, 404, 409, 413, 422)))) continue;
    try {
      const reply = await sendCrd(cluster, write, isMutated ? "whole" : "metadata");
      const stored = isMutated && { ...reply, spec: normaliseSpec(reply.spec, write.spec) };
      const changed = stored ? changedByAdmission(write, stored, describeMutators(admission)) : [];
      if (changed.length > 0) return changed;
    } catch (error) {
      if (learnFrom(error, write, history)) return "learnt";
      if (isApiError(error, 400, 413, 422)) return [crdRejected(write.name, error.message)];
      if (isApiError(error, 403))
        return [{ code: "forbidden", severity: "error", crd: write.name, message: shortened(error.message) }];
      if (!isApiError(error, 404, 409)) throw error;
    }
  }
  const standsIn = tried.every(({ inPlaceOf, live, spec }) => inPlaceOf !== undefined || !changesSpec({ live, spec }));
  const merged = standsIn ? tried.find(({ inPlaceOf }) => inPlaceOf) : undefined;
  return merged && (await isShippedDenied(context, merged)) ? "learnt" : [];
}

/** Rule 10: no merged CRD gets past a policy that refuses the shipped one. */
async function isShippedDenied({ cluster, history }: RunContext, write: CrdWrite): Promise<boolean> {
  if (write.inPlaceOf === undefined) return false;
  const { spec, metadata } = write.inPlaceOf;
  const [labels, annotations] = [
    { ...write.labels, ...metadata.labels },
    { ...write.annotations, ...metadata.annotations },
  ];
  try {
    await sendCrd(cluster, withStoredVersions({ ...write, spec, labels, annotations }), "metadata");
    return false;
  } catch (error) {
    if (!isApiError(error)) throw error;
    return isAdmissionDenial(error.message) && learnFrom(error, write, history);
  }
}

/** The final CRD can be written only once `storedVersions` is trimmed, so it is tried with those versions left in. */
function withStoredVersions(write: CrdWrite): CrdWrite {
  const { live, spec } = write;
  const leaving = live ? storedVersions(live).filter((name) => !versionNamed(spec, name)) : [];
  const schema = { openAPIV3Schema: { type: "object" } };
  const stubs = leaving.map((name) => ({ name, served: false, storage: false, schema }));
  return stubs.length === 0 ? write : { ...write, spec: { ...spec, versions: [...spec.versions, ...stubs] } };
}

/** For a step on objects whose CRD is already as they need it. */
async function tryStep(
  context: RunContext,
  step: Step,
  now: Step[],
  { backup, isPreview }: Preflight,
): Promise<Finding[]> {
  if (step.action === "apply-resource") return tryApply(context, step);
  if (!("pass" in step) || step.action === "settle" || !now.includes(step) || !(isPreview || step.action === "copy"))
    return [];
  const { mutating, validating } = step.pass.admission;
  const failures = mutating.length + validating.length > 0 ? await tryPass(context, step.pass, backup) : [];
  const isRefused =
    step.action === "copy" &&
    !step.pass.mayFail &&
    failures.some(({ message }) => !message.includes("failed calling webhook"));
  return isRefused ? copyUnfinished(step.pass.upgrade.name, failures) : failures;
}

async function tryApply({ cluster }: RunContext, step: StepOf<"apply-resource">): Promise<Finding[]> {
  const { reference, manifest, manager, dryRun } = step;
  if (dryRun === undefined) return [];
  try {
    await cluster.apply(objectPath(reference), manifest, {
      fieldManager: manager,
      fieldValidation: "Strict",
      dryRun: "All",
    });
    return [];
  } catch (error) {
    // The apply itself first empties an object that would become null, and waits for a webhook.
    if (
      isPassing(error) ||
      isApiError(error, 404) ||
      (isApiError(error, 422) && error.message.includes('Invalid value: "null"'))
    )
      return [];
    // An object that is still another manager's is judged with fields that the real apply will remove.
    return [{ ...resourceRejected(step, error), severity: step.inherits ? "warning" : dryRun }];
  }
}

function namespaceMissing({ settings: { me } }: RunContext): Finding {
  const message = `the namespace ${me.namespace}, which holds the lock and the backups, is missing or being deleted`;
  return { code: "namespace-missing", severity: "error", message, remedy: "Create it, or pass another --namespace." };
}
