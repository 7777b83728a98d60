import satisfies from "semver/functions/satisfies.js";
import { InputError } from "../model/input-error.js";
import { isObject, own, setOwn, type Json, type JsonObject } from "../model/json.js";
import { valueAt } from "../model/path.js";
import type { Chart, Dependency } from "./chart.js";
import { LIMITS } from "./limits.js";

/** A subchart under the name that its parent's values and templates know it by. */
export interface Mounted {
  key: string;
  chart: Chart;
  dependency?: Dependency;
}

export interface Enabled {
  charts: Chart[];
  /** As each chart sees them. Of a subchart with several aliases, the last one's. */
  valuesOf: ReadonlyMap<Chart, Json | undefined>;
  /** Enabled, but not in `charts/`. */
  missing: { parent: Chart; name: string }[];
}

export function missingSubchart(parent: Chart, name: string): InputError {
  const reason = `depends on ${name}, which is not in its charts/ folder; run \`helm dependency build\``;
  return new InputError(reason, { file: parent.origin });
}

/** One entry for each alias. A chart in `charts/` that no dependency names is always on. */
export function mounted(parent: Chart): Mounted[] {
  const declared = parent.dependencies.flatMap((dependency) => {
    const named = parent.subcharts.filter(({ name }) => name === dependency.name);
    const chart = named.find(({ version }) => satisfies(version, dependency.version ?? "*")) ?? named[0];
    return chart ? [{ key: dependency.alias ?? dependency.name, chart, dependency }] : [];
  });
  const others = parent.subcharts.filter(({ name }) => !parent.dependencies.some((entry) => entry.name === name));
  return [...declared, ...others.map((chart) => ({ key: chart.name, chart }))];
}

/** The chart and the subcharts that Helm would render, given these values on top of the defaults. */
export function enabledCharts(top: Chart, overrides: JsonObject = {}): Enabled {
  const valuesOf = new Map<Chart, Json | undefined>();
  const missing: Enabled["missing"] = [];
  const all = coalesce(top, overrides, { left: LIMITS.files });
  const visit = (parent: Chart, values: Json | undefined, inheritedTags: JsonObject): void => {
    valuesOf.set(parent, values);
    const tags = overlay(asObject(parent.values.tags), inheritedTags);
    for (const dependency of parent.dependencies) {
      const isAbsent = !parent.subcharts.some(({ name }) => name === dependency.name);
      if (isAbsent && isEnabled(dependency, values, tags)) missing.push({ parent, name: dependency.name });
    }
    for (const { key, chart, dependency } of mounted(parent)) {
      if (!dependency || isEnabled(dependency, values, tags)) visit(chart, valueAt(values, [key]), tags);
    }
  };
  visit(top, all, asObject(all.tags));
  return { charts: [...valuesOf.keys()], valuesOf, missing };
}

/** The settings of a chart's own crdlift hook. Undefined if it has none, or they turn it off. */
export function hookValues(chart: Chart, { valuesOf }: Enabled): JsonObject | undefined {
  const library = mounted(chart).find((subchart) => subchart.chart.isLibrary);
  const values = library && asObject(valueAt(valuesOf.get(chart), [library.key]));
  return values?.enabled === false ? undefined : values;
}

/** The first condition that holds a boolean decides. Failing that, one true tag is enough. */
function isEnabled({ condition = "", tags }: Dependency, values: Json | undefined, tagValues: JsonObject): boolean {
  const decided = condition
    .split(",")
    .map((path) => valueAt(values, path.trim().split(".")))
    .find((value) => typeof value === "boolean");
  const set = tags.map((tag) => own(tagValues, tag));
  return decided ?? (set.includes(true) || !set.includes(false));
}

function coalesce(chart: Chart, overrides: JsonObject, budget: { left: number }): JsonObject {
  // Aliases multiply at each level.
  if (--budget.left < 0) throw new InputError(`has more than ${LIMITS.files} subcharts`, { file: chart.origin });
  const values = overlay(chart.values, overrides);
  for (const { key, chart: subchart } of mounted(chart)) {
    const given = overlay(asObject(own(values, key)), { global: asObject(values.global) });
    setOwn<Json | undefined>(values, key, coalesce(subchart, given, budget));
  }
  return values;
}

/** Helm's merge of values: maps are merged, and anything else replaces. */
export function overlay(base: JsonObject, over: JsonObject): JsonObject {
  const merged = { ...base };
  for (const [key, value] of Object.entries(over)) {
    const under = own(base, key);
    setOwn(merged, key, isObject(under) && isObject(value) ? overlay(under, value) : value);
  }
  return merged;
}

function asObject(value: Json | undefined): JsonObject {
  return isObject(value) ? value : {};
}
