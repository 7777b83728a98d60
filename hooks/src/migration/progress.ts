import { digest, own } from "../model/json.js";
import type { CrdRecord, MigrationProgress, StepStatus } from "../model/record.js";
import { stepsOf } from "./kinds/index.js";

/** The record's progress, by the steps' ids. Where its seal doesn't match, it is told from the rest of the record. */
export function progressOf(record: CrdRecord | undefined): MigrationProgress {
  if (record === undefined) return { steps: {} };
  const { progress, stage, reversedFor } = record;
  const { seal, dormant = [], steps: stored = {}, ...rest } = progress ?? {};
  const isSealed = seal === sealOf(record);
  const told: StepStatus = stage === "bridge" ? "unknown" : stage === "final" && !reversedFor ? "finished" : "undone";
  const steps = { ...stored };
  for (const { id, key } of stepsOf(record.migrations)) {
    const name = own(stored, id) ? id : key;
    const status = dormant.includes(name) ? "dormant" : own(stored, name);
    delete steps[key];
    if (!isSealed) steps[id] = told === "unknown" && status === "finished" ? "undone" : told;
    else if (status) steps[id] = status;
  }
  return isSealed ? { ...rest, steps } : { steps, lists: progress?.lists };
}

export function withProgress(record: CrdRecord, { steps: byId, ...rest }: MigrationProgress): CrdRecord {
  const [keys, firsts] = [new Map<string, string>(), new Map<string, string>()];
  const twins: typeof byId = {};
  // A step with the same content as an earlier one has its key too, and so goes by its id.
  for (const { id, key } of stepsOf(record.migrations)) {
    const first = firsts.get(key);
    if (first === undefined) {
      keys.set(id, key);
      firsts.set(key, id);
    } else if (byId[first]) twins[id] = "undone";
  }
  const statuses = Object.entries({ ...twins, ...byId }).map(([id, status]) => [keys.get(id) ?? id, status] as const);
  const steps = Object.fromEntries(statuses.map(([key, status]) => [key, status === "dormant" ? "finished" : status]));
  const some = (list?: string[]): string[] | undefined => (list?.length ? list : undefined);
  const dormant = some(statuses.flatMap(([key, status]) => (status === "dormant" ? [key] : [])));
  const progress = { ...rest, seal: sealOf(record), steps, dormant, lists: some(rest.lists), notes: some(rest.notes) };
  const isEmpty = record.migrations.length + statuses.length === 0 && !rest.post && !progress.lists && !progress.notes;
  return { ...record, progress: isEmpty ? undefined : progress };
}

function sealOf({ spec, stage, reversedFor, migrations }: CrdRecord): string {
  return digest([spec, stage, reversedFor, migrations]);
}
