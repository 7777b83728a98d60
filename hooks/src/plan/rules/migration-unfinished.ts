import { storageVersion } from "../../model/crd.js";
import { shellWord, type Finding } from "../../model/finding.js";
import type { ObservedCrd } from "../../model/observed.js";
import type { PlanContext } from "../context.js";
import { needsRewrite, storedVersions } from "../course.js";

/** Objects that are left over fail nothing: the bridge serves them as they are. */
export function migrationUnfinished({ course }: ObservedCrd, { settings: { me } }: PlanContext): Finding[] {
  const target = storageVersion(course.shipped.crd.spec).name;
  const old = storedVersions(course.live).filter((version) => version !== target);
  const state = needsRewrite(course) ? `${old.join(", ")} stays stored` : "it keeps both schemas";
  const flags = Object.entries({
    release: me.release,
    namespace: me.namespace,
    scope: me.scope,
    chart: me.chart,
    "app-version": me.appVersion,
  }).flatMap(([flag, value]) => (value === undefined ? [] : [`--${flag} ${shellWord(value)}`]));
  return [
    {
      code: "migration-unfinished",
      severity: "warning",
      crd: course.name,
      message: `not every object has been dealt with, so ${state}`,
      remedy:
        "The next upgrade goes on from here. To finish now, with the chart as CHART:\n" +
        `crdlift upgrade --phase post --crds CHART ${flags.join(" ")} --timeout 2h`,
    },
  ];
}
