import { reversed } from "../migration/down.js";
import type { Step } from "../migration/step.js";
import { schemaOf, storageVersion, type Schema } from "../model/crd.js";
import { counted, type Finding, type Severity } from "../model/finding.js";
import { formatLocation } from "../model/input-error.js";
import { formatPath } from "../model/path.js";
import type { Table } from "../model/report.js";
import { irreversible, oneWayMoves } from "../plan/rules/migration-irreversible.js";
import type { CrdChange, Impact } from "../schema/compare/change.js";
import { compareCrds } from "../schema/compare/crds.js";
import { hasPlace } from "../schema/walk.js";
import type { Comparison } from "./releases.js";
import { locatedSteps, withOrigins } from "./steps.js";

/** How complete the migrations are, and what undoing them rests on. */
export interface Verdict {
  changes: CrdChange[];
  counts: Record<Impact, number>;
  tally: string;
  /** What a rollback can't compute. */
  fromBackup: { crd: string; path: string; step: string; location: string }[];
  oneWay: Finding[];
}

export function verdictOn({ crds, migrations }: Comparison): Verdict {
  const changes = compareCrds(crds, migrations);
  const count = (impact: Impact): number => changes.filter((change) => change.impact === impact).length;
  const counts = {
    breaking: count("breaking"),
    migrated: count("migrated"),
    refused: count("refused"),
    safe: count("safe"),
  };
  const refused = counts.refused > 0 ? `${counts.refused} refused by one, ` : "";
  const parts = `${counts.breaking} breaking, ${counts.migrated} covered by a migration, ${refused}${counts.safe} safe`;
  const tally = changes.length > 0 ? `${counted(changes.length, "change")}: ${parts}.` : "No change.";
  const verdict: Verdict = { changes, counts, tally, fromBackup: [], oneWay: [] };
  for (const { metadata, spec } of crds.before) {
    const [crd, old] = [metadata.name, schemaOf(storageVersion(spec))];
    const steps = locatedSteps(migrations, crd);
    for (const step of needingBackup(steps, old)) {
      const { path, kind, location } = step;
      verdict.fromBackup.push({ crd, path: formatPath(path), step: kind, location: formatLocation(location) });
      if (kind === "move") verdict.oneWay.push(irreversible(crd, step, "warning"));
    }
  }
  return verdict;
}

function needingBackup<T extends Step>(steps: readonly T[], old: Schema): T[] {
  const undone = new Set(reversed(steps, old).map(({ id }) => id));
  const oneWay = oneWayMoves(steps);
  return steps.filter(
    (step, i) =>
      undone.has(step.id) &&
      (step.kind !== "move" || oneWay.includes(step)) &&
      withOrigins(step.path, steps.slice(0, i)).some((path) => hasPlace(old, path)),
  );
}

export function backupTable({ fromBackup }: Verdict): Table[] {
  const rows = fromBackup.map(({ crd, path, step }) => [crd, step, path]);
  const title = "A rollback takes these from the backup:";
  return rows.length > 0 ? [{ title, headings: ["CRD", "STEP", "PATH"], rows }] : [];
}

export function changeFinding(change: CrdChange, severity: Severity): Finding {
  const { code, crd, impact, versions, remedy, rules, path = [] } = change;
  const message = versions.length > 0 ? `${change.message} (${versions.join(", ")})` : change.message;
  const details = { impact, versions, oldRule: rules?.before?.rule, newRule: rules?.after.rule };
  return { code, severity, crd, path: formatPath(path) || undefined, message, remedy, ...details };
}
