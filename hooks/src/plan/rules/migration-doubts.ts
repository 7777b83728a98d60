import { short } from "../../migration/base.js";
import type { Merge } from "../../migration/merge.js";
import { progressOf } from "../../migration/progress.js";
import type { Step } from "../../migration/step.js";
import { howToAllow } from "../../model/allowance.js";
import { schemaOf, storageVersion } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import { equal, own } from "../../model/json.js";
import { objectName } from "../../model/kube.js";
import { expand, formatPath, overlaps, parsePattern, startsWith, valueAt } from "../../model/path.js";
import { listUsers } from "../../model/users.js";
import { defaultValue } from "../../schema/coerce.js";
import { declares, hasPlace, nodeAt } from "../../schema/walk.js";
import { isAhead } from "../assess/crd-state.js";
import { takesDeclared, touches } from "../assess/due-steps.js";
import type { CrdUpgrade } from "../assess/types.js";
import { MARKER } from "../fences/ends.js";
import { isMarked } from "../fences/marks.js";
import type { MigratedObject } from "../objects/migrated-object.js";
import { unrestoredIn } from "../objects/recalls.js";
import type { ScannedCrd } from "../objects/types.js";

/** Law 4: somebody has removed one end, and nothing shows that the value was meant to go. */
export function removalsIgnored({ stored, migrated, witness, view }: MigratedObject): Finding[] {
  const cells = migrated.merges
    .flatMap((merge) => merge.cells)
    .filter(({ isWithdrawn, gone }) => !isWithdrawn && gone.length > 0);
  return cells.flatMap((cell): Finding[] => {
    const gone = cell.gone[0] ?? [];
    const left = [cell, ...cell.sources].find(
      ({ path, base }) => base.paths && short(valueAt(stored, path)) === base.paths,
    );
    const isTyped = declares(view.fenced, [MARKER]) && !isMarked(stored, gone);
    // With no marker in the CRD, a source that has gone is the operator's usual doing.
    const isUsual = !declares(view.fenced, [MARKER]) && gone !== cell.path && !view.undone;
    if (!left || isTyped || isUsual || gone[0] === "status" || (gone !== cell.path && witness.isSent(left.path)))
      return [];
    const message = `was removed, but ${formatPath(left.path)} still holds the value, which therefore stays`;
    const remedy = "If the value was meant to go, remove it at both paths in one write.";
    return [
      {
        code: "removal-ignored",
        severity: "warning",
        object: objectName(stored),
        path: formatPath(gone),
        message,
        remedy,
      },
    ];
  });
}

/** The ids of the steps that would take or overwrite a value of this object whose meaning is in doubt. */
export function doubtedSteps({ content, migrated }: MigratedObject, upgrade: CrdUpgrade): string[] {
  const schema = schemaOf(storageVersion(upgrade.isRollback ? upgrade.live.spec : upgrade.wanted));
  const isSet = (step: Step): boolean => {
    const places = expand(content, step.path);
    // Another step may give this one's path a value, or a typed update have dropped it from there.
    const fills = (other: Step): boolean =>
      equal(other.target, step.path) && (other.isReverse ? isReused(step, upgrade.unknown) : other.kind === "set");
    const hasHad = ({ run, cells }: Merge): boolean =>
      [...run.applied].some((other) => other === step || fills(other)) ||
      cells.some(({ gone }) => gone.some((path) => startsWith(path, step.path)));
    if (places.length === 0) return migrated.merges.some(hasHad);
    return places.some((at) => !equal(valueAt(content, at), defaultValue(nodeAt(schema, step.path))));
  };
  const isTaken = (step: Step): boolean => migrated.taken.some((path) => startsWith(path, step.path));
  return doubtful(upgrade).flatMap((step) =>
    (step.vacates ? isSet(step) : upgrade.hasLostRecord && isTaken(step)) ? [step.id] : [],
  );
}

/** Law 6: a path has one meaning in an upgrade. */
export function migrationAmbiguous({ upgrade, scan }: ScannedCrd): Finding[] {
  return doubtful(upgrade).flatMap(({ id, kind, path, vacates }): Finding[] => {
    const users = scan?.doubted.get(id);
    if (users === undefined) return [];
    const allow = howToAllow("migration-ambiguous");
    const [message, remedy] = !vacates
      ? [
          `would be overwritten in ${listUsers(users)}, and the record that says whether its \`set\` has run is gone`,
          `If that step has not run, pass ${allow}. If it has, upgrade to the release that the cluster has first.`,
        ]
      : upgrade.isRollback
        ? [
            `is set by ${listUsers(users)}, and means something else to the older release`,
            `Remove those values, or roll back through a release without the field. ${allow} goes ahead all the same.`,
          ]
        : [
            `is in the new schema, yet a migration's ${kind} takes it from ${listUsers(users)}`,
            `If the field is only deprecated, the step belongs in the release that drops it. If its name has come back, go through a release without it. ${allow} runs the step.`,
          ];
    return [
      {
        code: "migration-ambiguous",
        severity: "error",
        crd: upgrade.name,
        object: users.examples[0],
        path: formatPath(path),
        message,
        remedy,
      },
    ];
  });
}

/** The steps that would take a shipped field which no object has. Were they left to run, they would take what is set from now on. */
export function needlessSteps({ upgrade, scan }: ScannedCrd): string[] {
  const steps =
    upgrade.isRollback || !scan ? [] : doubtful(upgrade).filter(({ kind }) => kind !== "set" || !upgrade.hasLostRecord);
  return steps.some(({ id }) => scan?.doubted.has(id)) ? [] : steps.map(({ id }) => id);
}

function doubtful(upgrade: CrdUpgrade): Step[] {
  const { due, state, view, unknown, record, live, isRollback, hasLostRecord } = upgrade;
  if (!view?.migrator || !(isAhead(state) || isRollback)) return [];
  if (isRollback) {
    const kept = (record?.kept ?? []).flatMap((item) => ("field" in item ? [parsePattern(item.field)] : []));
    const [schema, older = {}] = [schemaOf(storageVersion(live.spec)), view.target];
    const hasComeBack = (step: Step): boolean =>
      own(progressOf(record).steps, step.id) === "finished" &&
      [schema, older].every((one) => takesDeclared(step, one)) &&
      !kept.some((path) => overlaps(path, step.path));
    return (unrestoredIn(upgrade) ? [] : unknown).filter(
      (step) => !step.when && (hasComeBack(step) || (hasPlace(older, step.path) && isReused(step, unknown))),
    );
  }
  const all = due.map(({ step }) => step);
  const steps = due
    .filter(
      ({ step, isDeclared, spansVersions }) =>
        ((isDeclared || (hasPlace(view.old, step.path) && isReused(step, all))) && !spansVersions && !step.when) ||
        (hasLostRecord && step.kind === "set"),
    )
    .map(({ step }) => step);
  // An earlier step that writes or reads such a field is as much in doubt.
  return all.filter(
    (step, i) =>
      steps.includes(step) || all.slice(i + 1).some((later) => steps.includes(later) && touches(step, later)),
  );
}

/** Whether a later step puts a value at the path that this one empties. */
function isReused(step: Step, steps: readonly Step[]): boolean {
  return (
    !!step.vacates &&
    steps
      .slice(steps.indexOf(step) + 1)
      .some((later) => (later.vacates || later.kind === "set") && equal(later.target, step.path))
  );
}
