import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { dump, load } from "js-yaml";
import { crdPath, pathOf, resourceOf } from "../../../hooks/src/cluster/paths.js";
import { storageVersion, type Crd, type CrdSpec } from "../../../hooks/src/model/crd.js";
import { mapSchemas, withoutProse } from "../../../hooks/src/schema/edit.js";
import { bareClient, type Bench } from "./bench.js";

const patch = ({ metadata }: Crd, value: CrdSpec, query = ""): object => ({
  path: crdPath(metadata.name) + query,
  body: JSON.stringify([{ op: "replace", path: "/spec", value }]),
});

const REQUESTS = {
  read: ({ metadata }: Crd) => ({ path: crdPath(metadata.name) }),
  list: ({ spec }: Crd) => ({ path: `${pathOf(resourceOf(spec, storageVersion(spec).name))}?limit=20` }),
  "dry run": (crd: Crd) => patch(crd, mapSchemas(crd.spec, withoutProse), "?dryRun=All"),
  seal: (crd: Crd) =>
    patch(
      crd,
      mapSchemas(crd.spec, (schema) => ({ ...schema, allOf: [{ minProperties: 1 }] })),
    ),
  write: (crd: Crd) => patch(crd, crd.spec),
};

/** A command that sends only the requests that the rules ask for, made beforehand. It parses no reply, and waits for nothing. */
export async function floor({ lab }: Bench, folder: string, waves: (keyof typeof REQUESTS)[]): Promise<string[]> {
  const files = await readdir(folder);
  const crds = await Promise.all(files.map(async (file) => load(await readFile(join(folder, file), "utf8")) as Crd));
  const file = join(lab.dir, "waves.json");
  await writeFile(file, JSON.stringify(waves.map((wave) => crds.map(REQUESTS[wave]))));
  return bareClient(lab, "waves", lab.server, file, 4);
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
