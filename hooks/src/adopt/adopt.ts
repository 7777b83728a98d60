import type { Chart } from "../load/chart.js";
import { helmIgnore } from "../load/helmignore.js";
import { InputError } from "../model/input-error.js";
import { draftsOf, libraryOf, templatesOf, type Draft, type Log } from "./draft.js";
import { moveCrds } from "./move-crds.js";
import { moveResources } from "./move-resources.js";
import { review } from "./review.js";
import { definitionsIn } from "./template.js";
import { addLibrary, editDependencies } from "./vendor.js";

export interface Adopted extends Log {
  /** By path in the chart. */
  files: Map<string, Buffer>;
}

/** The same chart, self-contained and using crdlift. Its name, version and values stay as they are. */
export async function adopt(chart: Chart, library: Chart): Promise<Adopted> {
  const log: Log = { steps: [], findings: [] };
  const all = await draftsOf(chart);
  all.forEach(requireSubcharts);
  const drafts = all.filter(({ isForeign }) => !isForeign);
  const crds = moveCrds(drafts, log);
  if (crds.length === 0) {
    const reason = "has no CRD in crds/, here or in a subchart; those that templates work out can't be adopted";
    throw new InputError(reason, { file: chart.origin });
  }
  // Helm lets a parent's definition win over a subchart's.
  const definitions = new Map(
    all
      .toReversed()
      .flatMap(templatesOf)
      .flatMap(([, text]) => definitionsIn(text)),
  );
  for (const draft of drafts) moveResources(draft, crds, definitions, log);
  log.findings.push(...review(drafts, definitions));

  const [top] = drafts as [Draft];
  for (const draft of all) if (draft !== top || libraryOf(chart)) editDependencies(draft);
  if (!libraryOf(chart)) await addLibrary(top, library, log);
  const files = new Map(
    all.flatMap(({ prefix, files }) => [...files].map(([path, bytes]) => [prefix + path, bytes] as const)),
  );
  if (hidesAny(files)) {
    files.delete(".helmignore");
    log.steps.push({ action: "edit", description: "leave out .helmignore, which would hide some of the new files" });
  }
  return { ...log, files };
}

function requireSubcharts({ chart }: Draft): void {
  const absent = chart.dependencies.find(({ name }) => !chart.subcharts.some((subchart) => subchart.name === name));
  if (!absent) return;
  const reason = `depends on ${absent.name}, which is not in its charts/ folder; run \`helm dependency build\``;
  throw new InputError(reason, { file: chart.origin });
}

/** What it hid in the source has not been copied, so all that it could still hide is needed. */
function hidesAny(files: ReadonlyMap<string, Buffer>): boolean {
  const ignores = helmIgnore(files.get(".helmignore")?.toString("utf8") ?? "");
  return [...files.keys()].some((path) => {
    const parts = path.split("/");
    return parts.some((_, i) => ignores(parts.slice(0, i + 1).join("/"), i < parts.length - 1));
  });
}
