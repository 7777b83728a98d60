import type { Chart } from "../load/chart.js";
import type { Finding } from "../model/finding.js";
import type { ReportedStep } from "../model/report.js";

/** One chart of the tree, with its files in memory, being edited. */
export interface Draft {
  chart: Chart;
  /** From the top chart's folder: empty, or like `charts/nfd/`. */
  prefix: string;
  files: Map<string, Buffer>;
  /** Whether it lies in a subchart that has a crdlift hook of its own, and is left as it is. */
  isForeign: boolean;
}

/** What was done, and what could not be. */
export interface Log {
  steps: ReportedStep[];
  findings: Finding[];
}

export function libraryOf(chart: Chart): Chart | undefined {
  return chart.subcharts.find(({ isLibrary }) => isLibrary);
}

/** The chart, then every subchart, enabled or not: values may turn one on later. Packaged ones become folders. */
export async function draftsOf(chart: Chart, prefix = "", isForeign = false): Promise<Draft[]> {
  const files = new Map<string, Buffer>();
  for (const file of chart.files) files.set(file.path, await file.read());
  const drafts: Draft[] = [{ chart, prefix, files, isForeign }];
  const taken = new Set<string>();
  for (const [i, subchart] of chart.subcharts.entries()) {
    // Helm looks for a dependency that has no repository in a folder of its name.
    const name = /^[a-z\d][\w.-]*$/i.test(subchart.name) ? subchart.name : "chart";
    const folder = taken.has(name) ? `${name}-${i}` : name;
    taken.add(folder);
    const isOwn = !isForeign && !subchart.isLibrary && !libraryOf(subchart);
    drafts.push(...(await draftsOf(subchart, `${prefix}charts/${folder}/`, !isOwn)));
  }
  return drafts;
}

/** By path in the top chart. */
export function filesOf(drafts: readonly Draft[]): Map<string, Buffer> {
  return new Map(
    drafts.flatMap(({ prefix, files }) => [...files].map(([path, bytes]) => [prefix + path, bytes] as const)),
  );
}

/** Partials included. */
export function templatesOf({ files }: Draft): [path: string, text: string][] {
  return [...files]
    .filter(([path]) => path.startsWith("templates/"))
    .map(([path, bytes]) => [path, bytes.toString("utf8").replace(/^\uFEFF/, "")]);
}

/** Whether Helm takes a template's output for manifests. */
export function isRendered(path: string): boolean {
  return !/\/_[^/]*$|\/NOTES\.txt$/.test(path);
}

/** A path that no file has yet. */
export function freePath({ files }: Draft, path: string): string {
  let free = path;
  for (let n = 2; files.has(free); n++) free = path.replace(/[^/]*$/, (name) => `${n}-${name}`);
  return free;
}

export function moved(log: Log, { prefix }: Draft, what: string, from: string, to: string): void {
  const description = `move ${what} from ${prefix}${from} to ${prefix}${to}`;
  log.steps.push({ action: "move", from: prefix + from, to: prefix + to, description });
}
