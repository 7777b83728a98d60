import type { ReportedStep } from "../model/report.js";
import { crdList, FEWEST_FOLDED, someOf, type Folding } from "./fold.js";

/** Whatever is deleted is named. */
const DELETIONS = ["prune", "delete-resource"];

/** Like steps become one, as long as each CRD's steps stay in their order. */
export function foldSteps(steps: readonly ReportedStep[], { verbose }: Folding = {}): readonly ReportedStep[] {
  if (verbose) return steps;
  // A step of the whole release, such as the wait for the rollout, is one that no other may be moved past.
  const stretches: ReportedStep[][] = [];
  for (const [i, step] of steps.entries()) {
    const before = steps[i - 1];
    if (!before || before.phase !== step.phase || !subjectOf(before) || !subjectOf(step)) stretches.push([]);
    stretches.at(-1)?.push(step);
  }
  return stretches.flatMap(groupsIn).flatMap(folded);
}

function groupsIn(steps: ReportedStep[]): ReportedStep[][] {
  const groups: { likeness: string; members: ReportedStep[] }[] = [];
  const bySubject = new Map<string | undefined, ReportedStep[]>();
  for (const step of steps) bySubject.set(subjectOf(step), [...(bySubject.get(subjectOf(step)) ?? []), step]);
  for (const own of bySubject.values()) {
    let next = 0;
    const placeOf = (step: ReportedStep): number =>
      groups.findIndex(({ likeness }, i) => i >= next && likeness === likenessOf(step));
    for (const [i, step] of own.entries()) {
      let at = placeOf(step);
      if (at < 0) {
        // A new group goes before the first that one of this subject's later steps will join.
        const later = own.slice(i + 1).map(placeOf);
        at = later.find((place) => place >= 0) ?? groups.length;
        groups.splice(at, 0, { likeness: likenessOf(step), members: [] });
      }
      groups[at]?.members.push(step);
      next = at + 1;
    }
  }
  return groups.map(({ members }) => members);
}

function folded(group: ReportedStep[]): ReportedStep[] {
  const [first] = group;
  if (!first || group.length < FEWEST_FOLDED) return group;
  const { action, phase, object, description } = first;
  const limit = DELETIONS.includes(action) ? Infinity : undefined;
  const names = group.flatMap((step) => subjectOf(step) ?? []);
  if (!object) return [{ action, phase, crd: crdList(names, limit), description }];
  const objects = `${names.length} ${action === "convert" ? "files" : "objects"} (${someOf(names, limit)})`;
  const text = description.includes(object) ? description.replace(object, () => objects) : `${objects}: ${description}`;
  return [{ action, phase, description: text }];
}

function subjectOf({ object, crd }: ReportedStep): string | undefined {
  return object ?? crd;
}

function likenessOf({ action, object, description }: ReportedStep): string {
  return `${action} ${object ? `object ${description.replace(object, "")}` : description}`;
}
