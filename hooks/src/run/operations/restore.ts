import { InputError } from "../../model/input-error.js";
import { stepKey } from "../../model/step.js";
import { planRestore } from "../../plan/planner.js";
import { DamagedBackup, type BackupIndex } from "../backup/format.js";
import { RunBackup } from "../backup/run-backup.js";
import { storeFor } from "../backup/take.js";
import type { RunContext } from "../context.js";
import { observeAdmission } from "../observe/admission.js";
import { observeCrds, observeObjects, readBackup } from "../observe/restore.js";
import type { Operation } from "../run.js";

/** With no ID, the latest that is not a restore's or a rollback's. An older one never stands in for one that is damaged. */
export async function chooseBackup(context: RunContext, id: string | undefined): Promise<BackupIndex> {
  const store = storeFor(context);
  const { indexes, damaged } = await store.list(id === undefined ? undefined : "all");
  const index = indexes.findLast((other) =>
    id === undefined ? !["restore", "rollback"].includes(other.reason) : other.id === id,
  );
  const second = (text = ""): string => text.replace(/-[\da-f]+$/, "");
  const broken = damaged.find((other) => (id === undefined ? second(other) >= second(index?.id) : other === id));
  if (broken !== undefined) {
    const advice = id === undefined ? "; to restore an older backup, give its ID" : "";
    throw new InputError(`the index of the backup ${broken}, in ${store.where}, is damaged${advice}`);
  }
  if (index) return index;
  throw new InputError(
    `there is no backup${id ? ` ${id}` : ""} of this release in ${store.where}; see \`crdlift backups\``,
  );
}

export async function restore(context: RunContext, index: BackupIndex): Promise<Operation> {
  const { cluster, history } = context;
  const source = await readBackup(storeFor(context), index).catch((error: unknown) => {
    throw error instanceof DamagedBackup ? new InputError(error.message) : error;
  });
  let objects: Awaited<ReturnType<typeof observeObjects>> | undefined;
  return {
    name: "restore",
    hasPhases: false,
    backup: new RunBackup(context, "restore"),
    async plan() {
      if (history.tried.has(stepKey({ action: "restore-object" }))) return { steps: [], later: [], findings: [] };
      const crds = await observeCrds(cluster, source);
      // An edit made after this look is not the restore's to overwrite.
      if (!objects?.isComplete) objects = await observeObjects(cluster, source, crds);
      return planRestore({ ...objects, crds }, history);
    },
    // Each write names the resourceVersion that it was planned from.
    refresh: () => Promise.resolve(true),
    admission: () => observeAdmission(cluster),
  };
}
