/** Turning a chart's own CRD hook off, by the value that its template depends on. */
import type { Chart } from "../load/chart.js";
import { mounted } from "../load/subcharts.js";
import { withAllowed } from "../model/chart-codes.js";
import { hasError, type Finding } from "../model/finding.js";
import { equal } from "../model/json.js";
import { crdHookRefusal, crdHooksIn } from "./crd-hooks.js";
import { isOfKind, objectsIn, type Rendered } from "./manifest.js";
import { partition } from "./partition.js";
import { conditionsAround, type Token } from "./template.js";

export interface HookSwitch {
  /** In its own chart's values, as `operator.upgradeCRD`. */
  value: string;
  /** The `if` that asks for it. */
  action: string;
}

const CONDITION = /^\{\{-?\s*if +(?:and +)?(?:\$?\.Values\.[\w.]+ +)*\$?\.Values\.([\w.]+)/;

/** The value that the innermost plain `if` around a template's Job or Pod depends on. */
export function switchIn(template: string): HookSwitch | undefined {
  const isJob = ({ role, text }: Token): boolean => role === "text" && /^kind: *["']?(?:Job|Pod)\b/m.test(text);
  const switches = conditionsAround(template, isJob).flatMap((action) => {
    const value = CONDITION.exec(action)?.[1];
    return value === undefined ? [] : { value, action };
  });
  return switches.at(-1);
}

/** As `--set` names it. `source` is a template's path as Helm prints it. */
async function settingFor(top: Chart, source = ""): Promise<string | undefined> {
  const [, aliases = "", path] = /^[^/]+\/((?:charts\/[^/]+\/)*)(.*)/.exec(source) ?? [];
  const keys = aliases.split("/").filter((_, i) => i % 2 === 1);
  const chain = [top];
  for (const key of keys)
    chain.push(...mounted(chain.at(-1) ?? top).flatMap((sub) => (sub.key === key ? sub.chart : [])));
  const template = await chain
    .at(-1)
    ?.files.find((file) => file.path === path)
    ?.read();
  const value = template && switchIn(template.toString("utf8"))?.value;
  if (value === undefined) return undefined;
  const setting = value.startsWith("global.") ? value : [...keys, value].join(".");
  const turnsSubchartOff = chain.some(({ dependencies }, depth) =>
    dependencies.some(({ condition = "" }) =>
      condition.split(",").some((path) => [...keys.slice(0, depth), path.trim()].join(".") === setting),
    ),
  );
  // A switch such as rbac.create turns off much else.
  return /crd/i.test(setting) && !turnsSubchartOff ? setting : undefined;
}

export interface HookOptions {
  chart: Chart;
  release: string;
  /** Whether the chart has CRDs that the render doesn't show. With none at all, the hook is what brings them. */
  hasCrdFiles: boolean;
  allow: string[];
  /** How the user allows a finding, on this route. */
  allowing: string;
}

/** Renders again with the hooks' values off, and keeps that render if it lacks the hooks, and no CRD or workload. */
export async function withoutCrdHooks<T extends { documents: Rendered[] }>(
  first: T,
  render: (set: string[]) => Promise<T>,
  { chart, release, hasCrdFiles, allow, allowing }: HookOptions,
): Promise<{ rendered: T; findings: Finding[] }> {
  const hooks = crdHooksIn(first.documents, release);
  const settings = await Promise.all(hooks.map(({ source }) => settingFor(chart, source)));
  const refusals = hooks.map((hook, i) =>
    crdHookRefusal(
      hook,
      `${settings[i] ? `Set ${settings[i]}=false` : "Turn it off in the chart's values"}. If it is harmless, ${allowing}.`,
    ),
  );
  const refused = { rendered: first, findings: withAllowed(refusals, allow) };
  if (!hasError(refused.findings) || settings.includes(undefined)) return refused;
  if (!hasCrdFiles && partition(first.documents).crds.length === 0) return refused;
  const set = [...new Set(settings)].map((setting) => `${setting}=false`);
  const rendered = await render(set);
  if (crdHooksIn(rendered.documents, release).length > 0 || !equal(essentials(first), essentials(rendered)))
    return refused;
  const message = `set ${set.join(" and ")}: the chart's own CRD hook would go past crdlift's checks`;
  return { rendered, findings: [{ code: "own-crd-hook", severity: "info", message }] };
}

function essentials({ documents }: { documents: Rendered[] }): string[] {
  const { crds, rest } = partition(documents);
  const workloads = rest.filter((document) => isOfKind(document, "Deployment", "StatefulSet", "DaemonSet"));
  return [...crds.map(({ object }) => object), ...workloads.flatMap(objectsIn)]
    .map(({ metadata }) => metadata.name)
    .sort();
}
