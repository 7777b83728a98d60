/** Argo CD's config management plugin: it starts this in the chart's folder, and gives the Application in variables. */
import { join, relative, resolve } from "node:path";
import type { KeptResources } from "../adopt/kept-resources.js";
import { draftsOf, filesOf } from "../helm/draft.js";
import { splitManifest, type Rendered } from "../helm/manifest.js";
import { renderFiles, withScratch, writeFiles } from "../helm/render.js";
import { readValues } from "../helm/values.js";
import { readChart, type Chart } from "../load/chart.js";
import { enabledCharts, hookValues } from "../load/subcharts.js";
import { InputError } from "../model/input-error.js";
import { isObject, type JsonObject } from "../model/json.js";
import { inject, type InjectOptions } from "./inject.js";

interface Parameter {
  name: string;
  string?: string;
  array?: string[];
  map?: Record<string, string>;
}

const PARAMETERS = ["releaseName", "valueFiles", "values", "set", "crdlift", "migrations", "keepResources"];

export async function generate(folder: string, library: Chart, env: NodeJS.ProcessEnv): Promise<Rendered[]> {
  const parameters = parametersIn(env);
  const get = (name: string): Parameter | undefined => parameters.get(name);
  const target = targetOf(env, get("releaseName")?.string);
  const chart = await readChart(folder);
  return withScratch(async (scratch) => {
    await writeFiles(
      scratch,
      ["values", "crdlift"].map((name) => [`parameter-${name}`, get(name)?.string ?? ""]),
    );
    const values = [
      ...(get("valueFiles")?.array ?? []).map((path) => within(folder, path)),
      join(scratch, "parameter-values"),
    ];
    const set = settingsIn(get("set"));
    const given = await readValues({ values, set });
    const enabled = enabledCharts(chart, given);
    const settings = await readValues({ values: [join(scratch, "parameter-crdlift")] });
    const own = hookValues(chart, enabled) ? { baseValues: { crdlift: settings } } : {};
    const files = filesOf(await draftsOf(chart));
    const rendered = await renderFiles(files, chart.name, { ...target, ...own, values, set }, ["--include-crds"]);
    const migrations = splitManifest(get("migrations")?.string ?? "");
    return inject([...rendered, ...migrations], library, {
      ...target,
      chart: chart.name,
      appVersion: chart.appVersion ?? chart.version,
      keepResources: keptBy(get("keepResources")),
      baseValues: { crdlift: settings, global: pullSettings(given.global) },
    });
  });
}

function parametersIn(env: NodeJS.ProcessEnv): Map<string, Parameter> {
  const parameters = (JSON.parse(env.ARGOCD_APP_PARAMETERS || "null") ?? []) as Parameter[];
  const unknown = parameters.find(({ name }) => !PARAMETERS.includes(name));
  if (unknown) throw new InputError(`the plugin has no parameter ${unknown.name}; it has ${PARAMETERS.join(", ")}`);
  return new Map(parameters.map((parameter) => [parameter.name, parameter]));
}

function targetOf(env: NodeJS.ProcessEnv, releaseName: string | undefined): InjectOptions {
  // An Application outside Argo CD's own namespace is NAMESPACE_NAME.
  const release = releaseName || env.ARGOCD_APP_NAME?.split("_").at(-1);
  const namespace = env.ARGOCD_APP_NAMESPACE;
  if (!release || !namespace)
    throw new InputError("run this as Argo CD's plugin, for an Application with a destination namespace");
  const apiVersions = env.KUBE_API_VERSIONS?.split(",").filter(Boolean);
  return { release, namespace, kubeVersion: env.KUBE_VERSION || undefined, apiVersions };
}

/** For `--set`, which would cut a value at each comma outside a `{list}`. */
function settingsIn(parameter: Parameter | undefined): string[] {
  return Object.entries(parameter?.map ?? {}).map(
    ([key, value]) => `${key}=${/^\{.*\}$/s.test(value) ? value : value.replace(/(?<!\\),/g, "\\,")}`,
  );
}

/** An Application's author must not read the sidecar's own files. */
function within(folder: string, path: string): string {
  if (path.includes(",") || relative(folder, resolve(folder, path)).startsWith("..")) {
    throw new InputError(`valueFiles: ${path} is not in the chart's folder`);
  }
  return resolve(folder, path);
}

function keptBy(parameter: Parameter | undefined): KeptResources | undefined {
  return parameter?.array ?? (parameter?.string === "true" || undefined);
}

/** The hooks' image comes from the same mirror as the chart's. */
function pullSettings(global: unknown): JsonObject {
  return isObject(global) ? { imageRegistry: global.imageRegistry, imagePullSecrets: global.imagePullSecrets } : {};
}
