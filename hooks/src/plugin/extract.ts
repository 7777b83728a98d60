import { join } from "node:path";
import { writeFiles } from "../helm/render.js";
import type { Chart } from "../load/chart.js";
import { filesUnder, isHidden, isManifestFile } from "../load/files.js";
import { hookValues, missingSubchart, type Enabled } from "../load/subcharts.js";

const FOLDERS = { "--crds": ["crds", "crdlift/crds"], "--migrations": ["crdlift/migrations"] };

/**
 * Copies out the CRDs and migrations of the chart and its enabled subcharts, and returns crdlift's flags for them.
 * With `hooksRun`, those that a crdlift hook of the chart's own will handle are left to it.
 */
export async function extract(top: Chart, enabled: Enabled, hooksRun: boolean, scratch: string): Promise<string[]> {
  const { charts, missing } = enabled;
  if (missing[0]) throw missingSubchart(missing[0].parent, missing[0].name);
  const unhooked = (chart: Chart): Chart[] => {
    if (hooksRun && hookValues(chart, enabled)) return [];
    return [chart, ...chart.subcharts.filter((subchart) => charts.includes(subchart)).flatMap(unhooked)];
  };
  const flags = new Set<string>();
  for (const [i, chart] of unhooked(top).entries()) {
    for (const [flag, folders] of Object.entries(FOLDERS)) {
      for (const folder of folders) {
        const copy = join(scratch, `${i}-${chart.name.replace(/[^\w-]/g, "_")}`, folder);
        const files = filesUnder(chart.files, folder).filter(({ path }) => isManifestFile(path) && !isHidden(path));
        for (const file of files) {
          await writeFiles(copy, [[file.path, await file.read()]]);
          flags.add(`${flag}=${copy}`);
        }
      }
    }
  }
  return [...flags];
}
