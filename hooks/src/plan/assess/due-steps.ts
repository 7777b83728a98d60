import { stepsOf } from "../../migration/kinds/index.js";
import { progressOf } from "../../migration/progress.js";
import { destination, inputsOf, type Step } from "../../migration/step.js";
import { schemaOf, storageVersion, usesWebhook, type CrdSpec, type Schema } from "../../model/crd.js";
import { equal, own } from "../../model/json.js";
import { overlaps, startsWith, type Pattern } from "../../model/path.js";
import type { CrdRecord, RecordedMigration, StepStatus } from "../../model/record.js";
import { compareApiVersions } from "../../model/version.js";
import { declares, hasPlace } from "../../schema/walk.js";

/** A step that has yet to finish on this cluster. */
export interface DueStep {
  step: Step;
  /** Law 6: the release's storage version has the field that the step takes away. */
  isDeclared?: boolean;
  /** The release serves versions on both sides of it, so it removes nothing, and never finishes. */
  spansVersions?: boolean;
}

/** Rule 11: a step that has finished is not run again. */
export function dueSteps(migrations: RecordedMigration[], record: CrdRecord | undefined, shipped: CrdSpec): DueStep[] {
  const [all, { steps: statuses }] = [stepsOf(migrations), progressOf(record)];
  const stored = schemaOf(storageVersion(shipped));
  // A release that moves the object which a field is in has not dropped that field.
  const comesBack = (step: Step): boolean => {
    const later = all.slice(all.indexOf(step) + 1);
    const homes = step.vacates ? [step.path, destination(step.path, later) ?? step.path] : [];
    return homes.some((path) => declares(stored, path) || later.some(({ target }) => equal(target, path)));
  };
  return all.flatMap((step, i): DueStep[] => {
    const later = all.slice(i + 1);
    const isDeclared = takesDeclared(step, stored);
    const spansVersions = isDeclared ? isLeftByNewer(step, shipped) : isLeftByStorage(step, later, shipped);
    const status = own(statuses, step.id);
    const isHeld =
      later.some(({ path, vacates }) => vacates && equal(path, step.path)) ||
      all.some(
        (other) =>
          own(statuses, other.id) === "dormant" && comesBack(other) && (other === step || touches(step, other)),
      );
    const sleeps = status === "dormant" && (isDeclared || isHeld);
    return (status === "finished" || sleeps) && !spansVersions ? [] : [{ step, isDeclared, spansVersions }];
  });
}

/** The recorded steps that a release lacks. */
export function unknownSteps(record: CrdRecord | undefined, shipped: RecordedMigration[]): Step[] {
  const known = new Set(stepsOf(shipped).map(({ id }) => id));
  return stepsOf(record?.migrations ?? []).filter(({ id }) => !known.has(id));
}

/** Law 8: whether a recorded step has got past `pre` on some object, and so has anything to be undone. */
export function hasRunBy(record: CrdRecord | undefined): (step: Step) => boolean {
  const { steps, post } = progressOf(record);
  const hasBegun = post !== undefined && post.mode !== "copy" && !record?.rollback;
  return ({ id }) => {
    const status = own(steps, id);
    return status === "syncing" ? post?.mode !== "copy" : status !== undefined || hasBegun;
  };
}

/** The status of a step that has no more to do. */
export function restingStatus({ isDeclared, spansVersions }: DueStep): StepStatus {
  return spansVersions ? "syncing" : isDeclared ? "dormant" : "finished";
}

/**
 * The statuses once every object has been written. A step goes on while objects can still get the old shape: while its
 * path is among `retained`, or while an old version is served beside the new.
 */
export function statusesAtEnd(
  due: readonly DueStep[],
  retained: readonly Pattern[],
  servesOld: boolean,
  shipped: Schema,
): Map<Step, StepStatus> {
  // Reversed steps give the release's own shape, which its own steps have no more to do with.
  const [forwards, backwards] = [[...retained], [...retained]];
  return new Map(
    due.map((tracked) => {
      const { step } = tracked;
      const open = step.isReverse ? backwards : forwards;
      const reads = [step.path, ...inputsOf(step).filter((input) => !hasPlace(shipped, input))];
      const isOld = (path: Pattern): boolean => !hasPlace(shipped, path);
      const goesOn =
        open.some((path) => reads.some((read) => overlaps(path, read))) ||
        (servesOld && step.kind !== "refuse" && reads.some(isOld));
      if (!goesOn) return [step, restingStatus(tracked)];
      open.push(step.target ?? step.path);
      return [step, "syncing"];
    }),
  );
}

/** Whether a step writes or reads the field that another takes away. */
export function touches(step: Step, { path, vacates }: Step): boolean {
  return !!vacates && [step.target ?? [], ...inputsOf(step)].some((other) => startsWith(other, path));
}

export function takesDeclared({ path, vacates }: Step, schema: Schema): boolean {
  return !!vacates && declares(schema, path);
}

function isLeftByNewer({ path }: Step, shipped: CrdSpec): boolean {
  const { name: stored } = storageVersion(shipped);
  return shipped.versions.some(
    (version) => version.served && compareApiVersions(version.name, stored) > 0 && !hasPlace(schemaOf(version), path),
  );
}

function isLeftByStorage(step: Step, later: readonly Step[], shipped: CrdSpec): boolean {
  if (!step.vacates || usesWebhook(shipped)) return false;
  const end = step.target && destination(step.target, later);
  const stored = schemaOf(storageVersion(shipped));
  const isServed = shipped.versions.some((version) => version.served && hasPlace(schemaOf(version), step.path));
  return isServed && !hasPlace(stored, step.path) && (!step.target || (end !== undefined && hasPlace(stored, end)));
}
