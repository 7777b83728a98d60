import { crdTemplatesIn, definitionsOf, resourceTemplatesIn } from "../helm/crd-templates.js";
import { namesOf } from "../helm/partition.js";
import { draftsOf, filesOf, libraryOf, type Draft, type Log } from "../helm/draft.js";
import type { Chart } from "../load/chart.js";
import { helmIgnore } from "../load/helmignore.js";
import { missingSubchart } from "../load/subcharts.js";
import { InputError } from "../model/input-error.js";
import { checkKeptKinds, keepsResource, noteKept, type KeptResources } from "./kept-resources.js";
import { lookupGuards } from "./lookup-guards.js";
import { moveCrds } from "./move-crds.js";
import { crdNotMoved, moveTemplates } from "./move-templates.js";
import { turnOffOwnHooks } from "./own-hooks.js";
import { addLibrary, editDependencies } from "./vendor.js";

export interface AdoptOptions {
  keepResources?: KeptResources;
  /** Paths, within their own charts, of templates that Helm has been seen to render a CRD from. */
  crdTemplates?: string[];
}

export interface Adopted extends Log {
  /** By path in the chart. */
  files: Map<string, Buffer>;
  /** The names of those that the hook gets, under some values. */
  crds: string[];
}

/** The same chart, self-contained and using crdlift. Its name and version stay as they are. */
export async function adopt(chart: Chart, library: Chart, options: AdoptOptions = {}): Promise<Adopted> {
  const log: Log = { steps: [], findings: [] };
  const all = await draftsOf(chart);
  all.forEach(requireSubcharts);
  const drafts = all.filter(({ isForeign }) => !isForeign);
  const definitions = definitionsOf(all);
  const { all: inFiles, plain } = moveCrds(drafts, log);
  const fromFiles = inFiles.map(namesOf);
  const templatesIn = (draft: Draft): ReturnType<typeof crdTemplatesIn> =>
    crdTemplatesIn(draft, definitions, options.crdTemplates);
  const templates = drafts.flatMap(templatesIn);
  if (libraryOf(chart)?.files.every(({ path }) => path !== "templates/_sort.tpl"))
    throw new InputError("the chart's copy of crdlift would not render moved templates: update that dependency first");
  if (fromFiles.length + templates.length === 0 && !libraryOf(chart)) {
    throw new InputError("has no CRD, in crds/ or in a template, here or in a subchart", { file: chart.origin });
  }

  const kinds = [...fromFiles, ...templates.flatMap(({ crds }) => crds)];
  checkKeptKinds(kinds, options.keepResources);
  const [top] = drafts as [Draft];
  if (options.keepResources !== undefined) noteKept(top, kinds, options.keepResources, log);
  const carried = kinds.filter((crd) => !keepsResource(crd, options.keepResources));
  for (const draft of drafts)
    log.findings.push(...templatesIn(draft).flatMap((one) => lookupGuards(draft, one, definitions)));
  turnOffOwnHooks(drafts, log);
  const fromTemplates = moveTemplates(
    drafts,
    {
      crdsIn: templatesIn,
      resourcesIn: (draft) => resourceTemplatesIn(draft, definitions, carried),
      plain: plain.map(({ metadata }) => metadata.name),
    },
    log,
  );
  for (const draft of all.filter(({ isForeign }) => isForeign)) {
    const why = "its chart has a crdlift hook of its own";
    log.findings.push(...templatesIn(draft).flatMap((template) => crdNotMoved(draft, template, why)));
  }

  for (const draft of all) if (draft !== top || libraryOf(chart)) editDependencies(draft);
  if (!libraryOf(chart)) await addLibrary(top, library, log);
  const files = filesOf(all);
  if (hidesAny(files)) {
    files.delete(".helmignore");
    log.steps.push({ action: "edit", description: "leave out .helmignore, which would hide some of the new files" });
  }
  return { ...log, files, crds: [...new Set([...fromFiles.map(({ name }) => name), ...fromTemplates])] };
}

function requireSubcharts({ chart }: Draft): void {
  const absent = chart.dependencies.find(({ name }) => !chart.subcharts.some((subchart) => subchart.name === name));
  if (absent) throw missingSubchart(chart, absent.name);
}

/** What it hid in the source has not been copied, so all that it could still hide is needed. */
function hidesAny(files: ReadonlyMap<string, Buffer>): boolean {
  const ignores = helmIgnore(files.get(".helmignore")?.toString("utf8") ?? "");
  return [...files.keys()].some((path) => {
    const parts = path.split("/");
    return parts.some((_, i) => ignores(parts.slice(0, i + 1).join("/"), i < parts.length - 1));
  });
}
