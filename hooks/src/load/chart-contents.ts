import type { Finding } from "../model/finding.js";
import type { JsonObject } from "../model/json.js";
import type { Chart } from "./chart.js";
import { filesUnder, type InputFile } from "./files.js";
import { manifestsAmong } from "./skipped.js";
import { enabledCharts, missingSubchart, type Enabled } from "./subcharts.js";

/** What a chart and its enabled subcharts give to crdlift. */
export interface ChartContents {
  name: string;
  appVersion?: string;
  crds: InputFile[];
  migrations: InputFile[];
  /** Rendered. Absent where they have not been. */
  resources?: InputFile[];
  crdPatches: JsonObject;
  findings: Finding[];
}

export interface ChartRequest {
  /** For a command that changes no cluster: a subchart that was never downloaded is then only a warning. */
  tolerateMissingSubcharts?: boolean;
  resources: boolean;
}

export type ChartReader = (top: Chart, request: ChartRequest) => Promise<ChartContents>;

/** With the chart's default values, and nothing rendered. */
export const readChartFiles: ChartReader = (top, request) => Promise.resolve(filesIn(top, enabledCharts(top), request));

export function filesIn(top: Chart, { charts, missing }: Enabled, request: ChartRequest): ChartContents {
  const findings: Finding[] = [];
  // The library chart is the one dependency that is known to hold no CRD.
  for (const { parent, name } of missing.filter((dependency) => dependency.name !== "crdlift")) {
    if (!request.tolerateMissingSubcharts) throw missingSubchart(parent, name);
    const reason = `depends on ${name}, which is not in its charts/ folder, so that chart's CRDs are unknown`;
    const remedy = "Run `helm dependency build`.";
    findings.push({ code: "subchart-missing", severity: "warning", message: `${parent.origin} ${reason}`, remedy });
  }
  const under = (...folders: string[]): InputFile[] =>
    manifestsAmong(
      charts.flatMap(({ files }) => folders.flatMap((folder) => filesUnder(files, folder))),
      findings,
    );
  const [crds, migrations] = [under("crdlift/crds", "crds"), under("crdlift/migrations")];
  return { name: top.name, appVersion: top.appVersion, crds, migrations, crdPatches: {}, findings };
}
