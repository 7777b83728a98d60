import { readFileSync } from "node:fs";
import { join } from "node:path";
import { program } from "./cli.js";
import { corpusDir } from "./corpus.js";
import { writeChart } from "./helm-charts.js";
import { run } from "./lab.js";

export const corpusCrds = (project: string, tag: string): string => join(corpusDir, project, tag, "crds");
export const corpusObjects = (project: string, tag: string): string =>
  readFileSync(join(corpusDir, project, tag, "objects.yaml"), "utf8");

/** prometheus-operator's 4.5 MB of CRDs, in each of the two ways that they fit a release. */
export async function prometheusChart(tag: string, form: "packed" | "as text in a subchart"): Promise<string> {
  const crds = corpusCrds("prometheus-operator", tag);
  const version = tag.slice(1);
  if (form !== "packed") {
    return writeChart({ version, subcharts: [{ name: "crds", crdlift: false, folders: { "crdlift/crds": crds } }] });
  }
  const chart = writeChart({ version });
  const pack = ["pack", crds, "--out", join(chart, "crdlift/crds")];
  await run(process.execPath, [program, ...pack]);
  return chart;
}
