import { isRepeatable, type Migrated, type Migrator } from "../../migration/migrate.js";
import { originsOf } from "../../migration/step.js";
import { howToAllow } from "../../model/allowance.js";
import type { Schema } from "../../model/crd.js";
import type { Finding } from "../../model/finding.js";
import { hideIn, quoteValue } from "../../model/hidden.js";
import { equal } from "../../model/json.js";
import { objectName, type KubeObject } from "../../model/kube.js";
import { formatPath, startsWith, valueAt, type Path } from "../../model/path.js";
import type { Verdict, Violation } from "../../model/violation.js";
import { coerce, fillDefaults } from "../../schema/coerce.js";
import { compileChecker } from "../../schema/validate/checker.js";
import type { MigratedObject } from "./migrated-object.js";
import type { ObjectView } from "../assess/types.js";

export interface Judgement {
  findings: Finding[];
  /** Where a value is of a type that the shipped schema would destroy. */
  mistyped: Path[];
  /** The violations that are no doing of this release. */
  failing: Violation[];
}

const FIX = `Edit the objects, or add a migration. ${howToAllow("object-invalid")} goes ahead all the same.`;
const AFTER_ROLLBACK = "The old operator may not know this value. Edit it once the rollback has finished.";

/** What keeps an object from being migrated. */
export function migrationFindings(object: MigratedObject, { migrator }: ObjectView): Finding[] {
  const { stored, migrated, unplaced } = object;
  const common = { severity: "error", object: objectName(stored) } as const;
  const lost = (object.isBlocked ? unplaced : []).filter(({ moved, isDefault }) => moved && !isDefault);
  const losses = lost.map(({ path, origin, value }) => ({
    ...common,
    code: "migration-loses-value",
    path: formatPath(origin),
    message: `${quoteValue(value)} would move to ${formatPath(path)}, which the new schema lacks`,
    remedy: "Remove the value from the object, or add a step that moves or drops it.",
  }));
  return [...(migrator ? stepFindings(object.content, migrated, migrator, object.isUnstable) : []), ...losses];
}

/** What the steps themselves have against an object. */
export function stepFindings(
  stored: KubeObject,
  { faults, merges }: Migrated,
  migrator: Migrator,
  isUnstable = false,
): Finding[] {
  const common = { severity: "error", object: objectName(stored) } as const;
  const found = faults.map((fault): Finding => {
    const origins = [fault.path, ...originsOf(fault.path, migrator.steps)];
    const at = {
      ...common,
      path: formatPath(origins.find((path) => valueAt(stored, path) !== undefined) ?? fault.path),
    };
    if (fault.kind === "refused") return { ...at, code: "migration-refused", message: fault.message };
    if (fault.kind !== "conflict") {
      const cause = hideIn(fault.message, stored, ...merges.map(({ run }) => run.object));
      const message = `in the migration ${fault.step?.migration}, ${cause}`;
      return { ...at, code: "migration-failed", message, remedy: "Correct the value, or the expression." };
    }
    const { path, to, values } = fault;
    return {
      ...at,
      code: "migration-conflict",
      message: equal(path, to)
        ? `holds ${quoteValue(values[1])}, but a migration sets it to ${quoteValue(values[0])}`
        : `is ${quoteValue(values[0])}, but its new place, ${formatPath(to)}, holds ${quoteValue(values[1])}`,
      remedy: equal(path, to)
        ? "Give it that value, or remove it."
        : "Give both paths the same value, or remove one of them.",
    };
  });
  if (found.length > 0 || (!isUnstable && isRepeatable(merges, migrator))) return found;
  const message = "would change again each time that the migrations run";
  const remedy =
    "No step may produce what an earlier one of the same upgrade changes. If they came in two releases, skip neither.";
  return [{ ...common, code: "migration-unstable", message, remedy }];
}

/** Rule 4: the object, migrated and defaulted, against the shipped schema. `failedBefore` knows what a bridge hides. */
export function judge(
  object: MigratedObject,
  { old, kubernetes }: ObjectView,
  target: Schema,
  isReplaced: boolean,
  failedBefore: (violation: Violation) => boolean,
  isRollback = false,
): Judgement {
  const { content: stored, kept, migrated } = object;
  fillDefaults(kept, target);
  const verdict = compileChecker(target, {}, kubernetes)(kept, "stored");
  if (verdict.violations.length === 0 && verdict.unchecked.length === 0)
    return { findings: [], mistyped: [], failing: [] };

  const before: Verdict = compileChecker(old, {}, kubernetes)(stored, "stored");
  const isAmong = (earlier: Violation[], { rule, path }: Violation): boolean =>
    earlier.some((other) => other.rule === rule && equal(other.path, object.originOf(path)));
  const mistyped = verdict.violations.filter(({ keyword }) => keyword === "type").map(({ path }) => path);
  const failing = verdict.violations.filter((found) => isAmong(before.violations, found) || failedBefore(found));
  const invalid = verdict.violations.map((violation): Finding => {
    const finding = findingFor(stored, violation, "object-invalid");
    if (failing.includes(violation)) return { ...finding, message: `${finding.message} (it already fails)` };
    if (isReplaced) return { ...finding, message: `${finding.message} (this release replaces it)` };
    // It can be stored, and no edit may cure it yet: Kueue's webhook turns the old word back into the new one.
    if (isRollback && violation.keyword === "enum") return { ...finding, remedy: AFTER_ROLLBACK };
    return { ...finding, severity: "error", remedy: FIX };
  });
  // A rule that was there before, on a value that doesn't change, is the server's old news.
  const isNew = (violation: Violation): boolean =>
    !isAmong(before.unchecked, violation) ||
    [...migrated.taken, ...migrated.written].some((path) => startsWith(path, violation.path));
  const unchecked = verdict.unchecked.filter(isNew).map((violation) => findingFor(stored, violation, "unchecked"));
  return { findings: [...invalid, ...unchecked], mistyped, failing };
}

/** A manifest that is about to be applied, against the schema of its version. */
export function judgeManifest(manifest: KubeObject, schema: Schema, kubernetes?: number): Finding[] {
  const { object, pruned } = coerce(manifest, schema);
  const { violations, unchecked } = compileChecker(schema, {}, kubernetes)(object, "new");
  const unknown = pruned.map(({ path }) => ({ path, message: "is not in the schema" }));
  const remedy = "Correct the resource in the chart, or the values that it is made from.";
  return [
    ...[...violations, ...unknown].map((violation): Finding => {
      return { ...findingFor(manifest, violation, "object-invalid"), severity: "error", remedy };
    }),
    ...unchecked.map((violation) => findingFor(manifest, violation, "unchecked")),
  ];
}

function findingFor(object: KubeObject, { path, message }: Pick<Violation, "path" | "message">, code: string): Finding {
  return { code, severity: "warning", object: objectName(object), path: formatPath(path) || undefined, message };
}
