/** Argo CD's config management plugin: it starts this in the chart's folder, and gives the Application in variables. */
import { join, relative, resolve } from "node:path";
import type { KeptResources } from "../adopt/kept-resources.js";
import { draftsOf, filesOf } from "../helm/draft.js";
import { withoutCrdHooks } from "../helm/hook-switch.js";
import { splitManifest, type Rendered } from "../helm/manifest.js";
import { renderFiles, withScratch, writeFiles } from "../helm/render.js";
import { readValues } from "../helm/values.js";
import { readChart, type Chart } from "../load/chart.js";
import { enabledCharts, hookValues } from "../load/subcharts.js";
import { InputError } from "../model/input-error.js";
import { isObject, own, type JsonObject } from "../model/json.js";
import { allowedBy, inject, refuseFor, type InjectOptions } from "./inject.js";

interface Parameter {
  name: string;
  string?: string;
  array?: string[];
  map?: Record<string, string>;
}

const TYPES = ["string", "array", "map"] as const;
const PARAMETERS: Record<string, (typeof TYPES)[number][]> = {
  releaseName: ["string"],
  valueFiles: ["array"],
  values: ["string"],
  set: ["map"],
  crdlift: ["string"],
  migrations: ["string"],
  keepResources: ["array", "string"],
};
/** Argo CD's build environment, and the Application's own `plugin.env`. The sidecar's other variables are not for its author. */
const BUILD_VARIABLE = /^(?:ARGOCD_APP_(?!PARAMETERS$)\w+|ARGOCD_ENV_\w+|KUBE_VERSION|KUBE_API_VERSIONS)$/;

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
      ...(get("valueFiles")?.array ?? []).map((path) => within(folder, expanded(path, env))),
      join(scratch, "parameter-values"),
    ];
    const set = settingsIn(get("set"), env);
    const given = await readValues({ values, set });
    const enabled = enabledCharts(chart, given);
    const settings = await readValues({ values: [join(scratch, "parameter-crdlift")] });
    const hooked = hookValues(chart, enabled) ? { baseValues: { crdlift: settings } } : {};
    const files = filesOf(await draftsOf(chart));
    const render = async (off: string[]): Promise<{ documents: Rendered[] }> => {
      const options = { ...target, ...hooked, values, set: [...set, ...off] };
      return { documents: await renderFiles(files, chart.name, options, ["--include-crds"]) };
    };
    const { rendered, findings } = await withoutCrdHooks(await render([]), render, {
      chart,
      release: target.release,
      hasCrdFiles: "baseValues" in hooked,
      allow: allowedBy({ crdlift: settings }),
      allowing: "add `allow: [own-crd-hook]` to the parameter crdlift",
    });
    refuseFor(findings);
    const migrations = splitManifest(get("migrations")?.string ?? "");
    return inject([...rendered.documents, ...migrations], library, {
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
  for (const parameter of parameters) {
    const { name } = parameter;
    const types = own(PARAMETERS, name);
    if (!types)
      throw new InputError(`the plugin has no parameter ${name}; it has ${Object.keys(PARAMETERS).join(", ")}`);
    const wrong = TYPES.find((type) => parameter[type] !== undefined && !types.includes(type));
    if (wrong)
      throw new InputError(`the parameter ${name} is given as \`${wrong}\`, and has to be \`${types.join("` or `")}\``);
  }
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
function settingsIn(parameter: Parameter | undefined, env: NodeJS.ProcessEnv): string[] {
  return Object.entries(parameter?.map ?? {}).map(([key, given]) => {
    const value = expanded(given, env);
    return `${key}=${/^\{.*\}$/s.test(value) ? value : value.replace(/(?<!\\),/g, "\\,")}`;
  });
}

/** As in an Application's `source.helm`, where `$$` keeps a variable's name as text. */
function expanded(text: string, env: NodeJS.ProcessEnv): string {
  return text.replace(/(\$?)\$(?:(\w+)|\{(\w+)\})/g, (written, escape: string, bare?: string, braced?: string) => {
    const name = bare ?? braced ?? "";
    if (!BUILD_VARIABLE.test(name)) return written;
    return escape ? written.slice(1) : (env[name] ?? "");
  });
}

/** An Application's author must not read the sidecar's own files. */
function within(folder: string, path: string): string {
  if (path.startsWith("$")) {
    throw new InputError(
      `valueFiles: ${path} is in another source, which Argo CD shows to no plugin. Put its text in the parameter values, or keep it beside a chart in Git`,
    );
  }
  if (path.includes(",") || relative(folder, resolve(folder, path)).startsWith("..")) {
    throw new InputError(`valueFiles: ${path} is not in the chart's folder`);
  }
  return resolve(folder, path);
}

function keptBy(parameter: Parameter | undefined): KeptResources | undefined {
  if (!["true", "false", "", undefined].includes(parameter?.string))
    throw new InputError('the parameter keepResources has to be an `array` of kinds, or the `string` "true"');
  return parameter?.array ?? (parameter?.string === "true" || undefined);
}

/** The hooks' image comes from the same mirror as the chart's. */
function pullSettings(global: unknown): JsonObject {
  return isObject(global) ? { imageRegistry: global.imageRegistry, imagePullSecrets: global.imagePullSecrets } : {};
}
