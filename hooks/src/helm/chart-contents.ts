import { stringify } from "yaml";
import { filesIn, type ChartContents, type ChartReader } from "../load/chart-contents.js";
import type { Chart } from "../load/chart.js";
import type { InputFile } from "../load/files.js";
import { parseSettings } from "../load/manifest.js";
import { enabledCharts, hookValues, type Enabled } from "../load/subcharts.js";
import { isObject, stringifyJson, type JsonObject } from "../model/json.js";
import { valueAt } from "../model/path.js";
import { crdTemplatesIn, definitionsOf } from "./crd-templates.js";
import { draftsOf, filesOf, type Draft } from "./draft.js";
import { partition } from "./partition.js";
import { payloadsIn } from "./payload.js";
import { renderFiles, type RenderOptions } from "./render.js";
import { readValues } from "./values.js";

/** Reads a chart as its hook would get it. Helm is run only if a CRD, a patch or a wanted resource is a template. */
export function chartReader(options: RenderOptions): ChartReader {
  return async (top, request) => {
    const enabled = enabledCharts(top, await readValues(options));
    const settings = enabled.charts.map((chart) => hookValues(chart, enabled)).filter((values) => values !== undefined);
    const appVersion = settings[0]?.appVersion;
    const contents = { ...filesIn(top, enabled, request), ...(appVersion && { appVersion: appVersion as string }) };
    const drafts = await draftsOf(top);
    const patches = settings.map(({ crdPatches }) => (isObject(crdPatches) ? crdPatches : {}));
    const wantsResources = request.resources && settings.length > 0;
    // A key like `versions[0]` comes from --set, which only Helm reads in full.
    const isTemplated = /\{\{|\]":/.test(stringifyJson(patches));
    if (wantsResources || isTemplated || mayRenderCrds(drafts, enabled)) {
      return withRendered(contents, top, drafts, options, wantsResources);
    }
    const parsed = patches.flatMap(Object.entries).map(([name, patch]: [string, unknown]) => {
      const file = `${top.origin}: crdlift.crdPatches.${name}`;
      return [name, typeof patch === "string" ? parseSettings(Buffer.from(patch), file).value : patch];
    });
    return { ...contents, crdPatches: Object.fromEntries(parsed) as JsonObject };
  };
}

export function mayRenderCrds(drafts: readonly Draft[], { charts, valuesOf }: Enabled): boolean {
  const definitions = definitionsOf(drafts);
  const isCrdTemplate = ([path, bytes]: [string, Buffer]): boolean =>
    /^(?:parent\/)?crdlift\/templates\//.test(path) ||
    (path.startsWith("crdlift/resources/") && bytes.includes("CustomResourceDefinition"));
  return drafts.some(
    (draft) =>
      charts.includes(draft.chart) &&
      ([...draft.files].some(isCrdTemplate) ||
        crdTemplatesIn(draft, definitions).length > 0 ||
        /kind\W+CustomResourceDefinition/.test(stringifyJson(valuesOf.get(draft.chart) ?? null))),
  );
}

async function withRendered(
  contents: ChartContents,
  top: Chart,
  drafts: Draft[],
  options: RenderOptions,
  wantsResources: boolean,
): Promise<ChartContents> {
  drafts.forEach(dropAbsentDependencies);
  const documents = await renderFiles(filesOf(drafts), top.origin, options);
  const payload = payloadsIn(documents).flatMap((files) => [...files]);
  const rendered = (path: string, bytes: Buffer): InputFile => ({
    name: `${top.origin}/${path} (rendered)`,
    path,
    read: () => Promise.resolve(bytes),
  });
  const inPayload = (pattern: RegExp): InputFile[] =>
    payload
      .filter(([path]) => pattern.test(path))
      .map(([path, bytes], i) => rendered(`${path.replace(/^\w+\//, "")} #${i + 1}`, bytes));
  const templated = partition(documents).crds.map(({ object, source = "" }) =>
    rendered(`${source.replace(/^[^/]*\//, "")}, ${object.metadata.name}`, Buffer.from(stringifyJson(object))),
  );
  const crds = [...contents.crds, ...templated, ...inPayload(/^crds\/(?:.*\/)?crdlift\/(?:templates|resources)\//)];
  if (crds.length === 0) {
    const message = "its templates render no CRD with these values; --set or --values may turn them on";
    contents.findings.push({ code: "input-skipped", severity: "info", message });
  }
  const patches = payload
    .filter(([path]) => path === "crd-patches.yaml")
    .map(([path, bytes]) => parseSettings(bytes, `${top.origin}: ${path}`).value);
  return {
    ...contents,
    crds,
    crdPatches: Object.assign({}, ...patches) as JsonObject,
    resources: wantsResources ? inPayload(/^resources\//) : undefined,
  };
}

/** Helm renders nothing without them, even where they are off. One that is on has been reported. */
function dropAbsentDependencies({ chart, files }: Draft): void {
  for (const file of ["Chart.yaml", "requirements.yaml"]) {
    const bytes = files.get(file);
    const value = bytes && parseSettings(bytes, file).value;
    if (!isObject(value) || !Array.isArray(value.dependencies)) continue;
    const dependencies = value.dependencies.filter((dependency) =>
      chart.subcharts.some(({ name }) => name === valueAt(dependency, ["name"])),
    );
    if (dependencies.length < value.dependencies.length)
      files.set(file, Buffer.from(stringify({ ...value, dependencies })));
  }
}
