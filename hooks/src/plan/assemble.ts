import { crdNameOf } from "../model/carried.js";
import { counted } from "../model/finding.js";
import { digest } from "../model/json.js";
import { WAVES, writes } from "../model/step.js";
import { type Part, type PlanContext } from "./context.js";
import { withoutFences } from "./fences/spec.js";
import { hasTried } from "../model/run-history.js";
import type { CrdUpgrade } from "./assess/types.js";
import type { ScannedCrd } from "./objects/types.js";
import type { BackupScope, Step } from "./step.js";

/** Within a wave, CRDs are written before any object, every settle begins before a rewrite, and waits come last. */
export function inOrder(steps: Step[]): Step[] {
  const place = (step: Step): number =>
    "write" in step ? 0 : step.action === "settle" ? 1 : step.action === "wait-condition" ? 3 : 2;
  return steps.toSorted((a, b) => WAVES.indexOf(a.wave) - WAVES.indexOf(b.wave) || place(a) - place(b));
}

/** Rule 6: one backup, before the first write. It is topped up when more comes to be at risk. */
export function withBackup(
  steps: Step[],
  parts: Part[],
  crds: ScannedCrd[],
  { history }: Pick<PlanContext, "history">,
): Step[] {
  const wanted = parts.flatMap(({ backup }) => backup ?? []);
  const first = steps.find(writes);
  if (wanted.length === 0 || first === undefined) return steps;
  const searches = wanted.flatMap((part) => part.searches ?? []);
  const scans = new Map(crds.map(({ upgrade, scan }) => [upgrade, scan]));
  const atRisk = searches.map(({ upgrade }) => scans.get(upgrade)?.atRisk);
  const takesAll = searches.some(({ all }) => all);
  const scope: BackupScope = {
    crds: [...new Set(wanted.flatMap((part) => part.crds ?? []))],
    searches,
    isRollback: crds.some(({ upgrade }) => upgrade.isRollback),
    resources: wanted.flatMap(({ resources }) => resources ?? []),
    begun: [
      ...crds.filter(({ upgrade }) => hasBegun(upgrade)).map(({ upgrade }) => upgrade.name),
      // A run that was cut short may have closed a CRD that it was about to delete.
      ...steps.flatMap((step) =>
        step.action === "prune" && withoutFences(step.live.spec) !== step.live.spec ? [step.live.metadata.name] : [],
      ),
    ],
    bytes: takesAll ? undefined : atRisk.reduce((sum, risk) => sum + (risk?.bytes ?? 0), 0),
  };
  const subjects = [...scope.crds, ...scope.resources.map(({ live }) => live)].map(({ metadata }) => metadata.uid);
  const fingerprint = digest([subjects, atRisk.map((risk) => risk?.fingerprint)]);
  if (hasTried(history, "backup", fingerprint)) return steps;
  const unsearched = scope.resources.filter(
    ({ reference }) => !searches.some(({ upgrade }) => upgrade.name === crdNameOf(reference)),
  );
  const count = atRisk.reduce((sum, risk) => sum + (risk?.count ?? 0), unsearched.length);
  const description = `back up ${counted(scope.crds.length, "CRD")} and ${takesAll ? "their objects" : counted(count, "object")}`;
  const at = steps.findIndex(({ wave }) => wave === first.wave);
  return steps.toSpliced(at, 0, { wave: first.wave, action: "backup", scope, fingerprint, description });
}

function hasBegun({ record, me }: CrdUpgrade): boolean {
  return record?.owners.some(({ content }) => content === me.content) || record?.source?.content === me.content;
}
