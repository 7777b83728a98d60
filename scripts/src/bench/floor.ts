import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { dump, load } from "js-yaml";
import type { Crd, CrdSpec } from "../../../hooks/src/model/crd.js";
import { mapSchemas, withoutProse } from "../../../hooks/src/schema/edit.js";
import { bareClient, type Bench } from "./bench.js";

const SPECS = {
  "dry run": (spec: CrdSpec) => mapSchemas(spec, withoutProse),
  seal: (spec: CrdSpec) => mapSchemas(spec, (schema) => ({ ...schema, allOf: [{ minProperties: 1 }] })),
  write: (spec: CrdSpec) => spec,
};

/** A command that sends only the patches that no checked upgrade can do without, made beforehand. It reads nothing. */
export async function floor({ lab }: Bench, folder: string, waves: (keyof typeof SPECS)[]): Promise<string[]> {
  const files = await readdir(folder);
  const crds = await Promise.all(files.map(async (file) => load(await readFile(join(folder, file), "utf8")) as Crd));
  const patches = waves.map((wave) =>
    crds.map(({ metadata, spec }) => ({
      path: `/${metadata.name}${wave === "dry run" ? "?dryRun=All" : ""}`,
      body: JSON.stringify([{ op: "replace", path: "/spec", value: SPECS[wave](spec) }]),
    })),
  );
  const file = join(lab.dir, "patches.json");
  await writeFile(file, JSON.stringify(patches));
  return bareClient(lab, "patches", `${lab.server}/apis/apiextensions.k8s.io/v1/customresourcedefinitions`, file, 4);
}

/** A chart with nothing but a Job before and after the upgrade, each of which ends at once. */
export async function chartOfBareJobs(parent: string): Promise<string> {
  const chart = join(parent, "bare-jobs");
  await mkdir(join(chart, "templates"), { recursive: true });
  await writeFile(join(chart, "Chart.yaml"), JSON.stringify({ apiVersion: "v2", name: "bare", version: "1.0.0" }));
  for (const name of ["pre", "post"]) {
    const containers = [{ name, image: "node", command: ["node", "--version"] }];
    const metadata = { name, annotations: { "helm.sh/hook": `${name}-upgrade` } };
    const spec = { template: { spec: { restartPolicy: "Never", containers } } };
    await writeFile(
      join(chart, `templates/${name}.yaml`),
      dump({ apiVersion: "batch/v1", kind: "Job", metadata, spec }),
    );
  }
  return chart;
}
