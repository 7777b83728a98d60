import type { Finding } from "../../model/finding.js";
import type { ObservedCrd } from "../../model/observed.js";

/** Whether the objects can't be held against the shipped schema as things stand. A 404 on a list never means empty. */
export function isBlind({ course: { view, tightens }, unreadable }: ObservedCrd): boolean {
  return view === undefined || unreadable !== undefined || (tightens && view.target === undefined);
}

export function unchecked(crd: ObservedCrd): Finding[] {
  const { name, view, tightens, live, shipped } = crd.course;
  const mayLose = tightens || live.spec.versions.length > shipped.crd.spec.versions.length;
  if (!isBlind(crd) || (view === undefined && !mayLose)) return [];
  const cause =
    crd.unreadable ?? (view ? `${view.version} is not shipped, and needs converting` : "no version is served");
  const remedy = "Nothing is taken from the CRD until they have been checked.";
  return [
    {
      code: "unchecked",
      severity: "warning",
      crd: name,
      message: `its objects can't be checked yet: ${cause}`,
      remedy,
    },
  ];
}
