import { removedEnds } from "../../migration/later-side.js";
import { fieldPathOf, ownsField } from "../../migration/ownership.js";
import { isOurUpdate } from "../../migration/managed-fields.js";
import { emptiesFieldOf } from "../../migration/progress.js";
import { pathsOf } from "../../migration/steps.js";
import { howToAllow } from "../../model/allowance.js";
import { schemaOf, storageVersion } from "../../model/crd.js";
import { lastApplied } from "../../model/deployer.js";
import type { Finding } from "../../model/finding.js";
import { objectName } from "../../model/kube.js";
import { anyIndex, expand, formatPath, startsWith, type Path } from "../../model/path.js";
import { listUsers } from "../../model/users.js";
import { isAhead } from "../assess/crd-state.js";
import type { CrdUpgrade } from "../assess/crd-upgrade.js";
import type { DueStep } from "../assess/due-steps.js";
import type { MigratedObject } from "../objects/migrated-object.js";
import type { ObjectView } from "../assess/object-view.js";
import type { ScannedCrd } from "../objects/scan.js";

/** A client that doesn't know a path removes it with each update, so a removal from one shape can't be trusted. */
export function fieldsRevived({ stored }: MigratedObject, { migrator }: ObjectView): Finding[] {
  if (migrator === undefined) return [];
  const isAdopted = (path: Path): boolean => {
    const fieldPath = fieldPathOf(stored, path, migrator.bridge);
    const owners = (stored.metadata.managedFields ?? []).filter((entry) => ownsField(entry, fieldPath));
    const isOwnField = fieldPath.length === path.length && owners.some((entry) => !isOurUpdate(entry));
    return isOwnField || expand(lastApplied(stored.metadata), anyIndex(path)).length > 0;
  };
  return removedEnds(stored, migrator.steps)
    .filter(({ left, isCopy }) => left[0] !== "status" && !(isCopy && isAdopted(left)))
    .map(({ gone, left }) => ({
      code: "removal-ignored",
      severity: "warning",
      object: objectName(stored),
      path: formatPath(gone),
      message: `was removed, but ${formatPath(left)} still holds the value, which therefore stays`,
      remedy: "If the value was meant to go, remove it at both paths in one write.",
    }));
}

/** The keys of the steps that take from this object a field which the shipped schema has. */
export function emptiedFields({ migrated }: MigratedObject, upgrade: CrdUpgrade, view: ObjectView): string[] {
  const takes = ({ step }: DueStep): boolean =>
    migrated.changes.some((at) => at.kind === step.kind && startsWith(at.path, pathsOf(step)[0]));
  return emptyingSteps(upgrade, view).flatMap((due) => (takes(due) ? [due.key] : []));
}

/** A name may have come back since a step was written. With no record, nothing says which meaning a value has. */
export function migrationAmbiguous({ upgrade, scan }: ScannedCrd): Finding[] {
  return emptyingSteps(upgrade, upgrade.view).flatMap(({ key, step, status }): Finding[] => {
    const users = scan?.emptied.get(key);
    if (users === undefined) return [];
    const common = {
      code: "migration-ambiguous",
      crd: upgrade.name,
      object: users.examples[0],
      path: formatPath(pathsOf(step)[0]),
    };
    const message = `is in the new schema, yet a migration's ${step.kind} takes it from ${listUsers(users)}`;
    if (step.kind !== "drop" || status !== "unknown") {
      return [{ ...common, severity: step.kind === "drop" ? "warning" : "info", message }];
    }
    const remedy = `If the values date from before that migration, pass ${howToAllow("migration-ambiguous")}. If not, leave the step out.`;
    return [{ ...common, severity: "error", message: `${message}, and no record says whether it has run`, remedy }];
  });
}

/** The drops of a shipped field that no object has. Were they left to run, they would take what is set from now on. */
export function needlessDrops({ upgrade, scan }: ScannedCrd): string[] {
  const drops = emptyingSteps(upgrade, upgrade.view).filter(({ step }) => step.kind === "drop");
  return drops.flatMap(({ key, status }) => (scan && status === "unknown" && !scan.emptied.has(key) ? [key] : []));
}

function emptyingSteps({ due, state, shipped }: CrdUpgrade, view: ObjectView | undefined): DueStep[] {
  // The migrator's own target may be a union with older versions.
  const target = view?.migrator && schemaOf(storageVersion(shipped.crd.spec));
  return due.filter(
    ({ step, spansVersions }) => target && isAhead(state) && !spansVersions && emptiesFieldOf(step, target),
  );
}
