import { backwards } from "../../migration/backwards.js";
import { emptiesFieldOf, progressOf, trackedSteps, type TrackedStep } from "../../migration/progress.js";
import { destination, inputsOf, pathsOf, stepsOf, type CompiledStep } from "../../migration/steps.js";
import { schemaOf, storageVersion, usesWebhook, type CrdSpec, type Schema } from "../../model/crd.js";
import { equal } from "../../model/json.js";
import { overlaps, type Pattern } from "../../model/path.js";
import type { CrdRecord, RecordedMigration, StepStatus } from "../../model/record.js";
import { hasPlace, nodeAt } from "../../schema/walk.js";

/** A shipped step that has yet to finish on this cluster. */
export interface DueStep extends TrackedStep {
  /** The release serves versions on both sides of it, with no webhook, so it never finishes. */
  spansVersions: boolean;
}

/** Rule 11: a step that has finished is not run again. */
export function dueSteps(migrations: RecordedMigration[], record: CrdRecord | undefined, shipped: CrdSpec): DueStep[] {
  const tracked = trackedSteps(migrations, progressOf(record));
  const all = tracked.map(({ step }) => step);
  const schema = schemaOf(storageVersion(shipped));
  return tracked.flatMap(({ key, step, status }, i): DueStep[] => {
    const spansVersions = spans(step, all.slice(i), shipped);
    // Nothing undoes a drop. What is at its path now may be what a later release has brought back.
    const isDone =
      status === "finished" || (status === "undone" && step.kind === "drop" && emptiesFieldOf(step, schema));
    if (isDone && !spansVersions) return [];
    return [{ key, step, spansVersions, status: record?.source ? status : "unknown" }];
  });
}

/** For a rollback: forwards to the older release's shape where that was never reached, and back from beyond it. */
export function rollbackSteps(due: DueStep[], unknown: RecordedMigration[], older: Schema): CompiledStep[] {
  const forwards = due.map(({ step }) => step).filter(({ kind }) => kind !== "drop" && kind !== "refuse");
  return [...forwards, ...backwards(stepsOf(unknown), older)];
}

/** Whether the release has a field again at a path that only older clients were still using. */
export function hasComeBack({ step, status, spansVersions }: DueStep, shipped: Schema): boolean {
  return status === "syncing" && !spansVersions && emptiesFieldOf(step, shipped);
}

/**
 * The statuses once every object has been written. A step goes on while objects can still get the old shape: while its
 * path is among `retained`, or while an old version is served with the bridge's schema.
 */
export function statusesAtEnd(
  due: readonly DueStep[],
  retained: readonly Pattern[],
  servesBridge: boolean,
  shipped: Schema,
): Record<string, StepStatus | undefined> {
  const open = [...retained];
  const entries = due.map((tracked): [string, StepStatus | undefined] => {
    const { key, step, spansVersions } = tracked;
    const [source, ...written] = pathsOf(step);
    const goesOn =
      spansVersions ||
      open.some((path) => [source, ...oldInputs(step, shipped)].some((read) => overlaps(path, read))) ||
      (servesBridge && !hasComeBack(tracked, shipped) && servesOldShape(step, shipped));
    if (!goesOn) return [key, "finished"];
    open.push(...written);
    return [key, emptiesFieldOf(step, shipped) && tracked.status !== "syncing" ? undefined : "syncing"];
  });
  return Object.fromEntries(entries);
}

function servesOldShape(step: CompiledStep, shipped: Schema): boolean {
  switch (step.kind) {
    case "move":
      return true;
    case "drop":
      return !hasPlace(shipped, step.path);
    case "map": {
      const known = nodeAt(shipped, step.path)?.enum;
      return known !== undefined && !step.pairs.some(([from]) => known.some((value) => equal(value, from)));
    }
    case "set":
      return oldInputs(step, shipped).length > 0;
    case "default":
    case "refuse":
      return false;
  }
}

function oldInputs(step: CompiledStep, shipped: Schema): Pattern[] {
  return inputsOf(step).filter((input) => !hasPlace(shipped, input));
}

function spans(step: CompiledStep, rest: readonly CompiledStep[], shipped: CrdSpec): boolean {
  if (step.kind !== "move" || usesWebhook(shipped)) return false;
  const end = destination(step.from, rest);
  const schemas = shipped.versions.filter(({ served, storage }) => served || storage).map(schemaOf);
  // An old version may have both paths. What is written to its old one must still be stored, and moved.
  const isLostInStorage = !hasPlace(schemaOf(storageVersion(shipped)), step.from);
  const isOld = (schema: Schema): boolean =>
    end !== undefined && hasPlace(schema, step.from) && (isLostInStorage || !hasPlace(schema, end));
  return end !== undefined && schemas.some(isOld) && schemas.some((schema) => hasPlace(schema, end));
}
