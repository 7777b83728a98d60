import { progressOf } from "../../migration/progress.js";
import { formatPath } from "../../model/path.js";
import { isWrittenForRelease } from "../assess/crd-state.js";
import type { CrdUpgrade } from "../assess/types.js";
import { itemsSeen } from "../fences/cel.js";
import { endsOf } from "../fences/ends.js";
import { fencedIn } from "../fences/fences.js";
import type { ScannedCrd } from "./types.js";

/** Whether a run needs what the backups have of an object, for the step with this id. */
export type IsRecalled = (uid: string, step: string) => boolean;

export const MOST_UNRESTORED = 200;
const EVERY_OBJECT = "*";

/** Undefined if the run needs nothing from the backups. */
export function recallsFor(upgrade: CrdUpgrade): IsRecalled | undefined {
  const { view, state } = upgrade;
  if (!view?.migrator || state.kind === "superseded") return undefined;
  const { migrator, undone, fenced } = view;
  if (undone) {
    // Once a rollback has been through an object, a value that it lacks has been removed since.
    const owed = unrestoredIn(upgrade);
    const steps = migrator.steps.filter(
      ({ kind, value }) => kind === "default" || (owed?.length !== 0 && (kind !== "move" || value)),
    );
    if (steps.length === 0) return undefined;
    return (uid, step) => steps.some(({ id, kind }) => id === step && (kind === "default" || isAmong(owed, uid)));
  }
  const unfenced = endsOf(migrator).filter(
    ({ path, isSource }) => isSource && (itemsSeen(path) > 0 || !fencedIn(fenced).includes(formatPath(path))),
  );
  const ids = unfenced.flatMap(({ slots }) => slots.flatMap(({ steps }) => steps[0]?.id ?? []));
  return state.kind === "bridged" && ids.length > 0 ? (_, step) => ids.includes(step) : undefined;
}

/** The objects that this release's rollback has had to leave; undefined until it has ended. */
export function unrestoredIn({ state, record, me }: CrdUpgrade): string[] | undefined {
  const { unrestored } = progressOf(record);
  if (state.kind === "bridged") return unrestored;
  const hasEnded = isWrittenForRelease(state) || (state.kind === "rolled-back" && record?.reversedFor === me.content);
  return hasEnded ? (unrestored ?? []) : undefined;
}

/** The same for the next record, where this run `hasPassed` over the objects. */
export function stillUnrestored({ upgrade, scan }: ScannedCrd, hasPassed: boolean): string[] | undefined {
  const [before, blocked = []] = [unrestoredIn(upgrade), scan?.blocked];
  if (!hasPassed) return before;
  return blocked.length > MOST_UNRESTORED ? (before ?? [EVERY_OBJECT]) : blocked.filter((uid) => isAmong(before, uid));
}

function isAmong(unrestored: string[] | undefined, uid: string): boolean {
  return unrestored?.some((listed) => listed === EVERY_OBJECT || listed === uid) ?? true;
}
