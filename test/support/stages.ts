import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, parseAllDocuments, stringify } from "yaml";
import { program } from "./cli.js";
import { scratchFolder } from "./helm-charts.js";
import { run, toolPath, waitFor, type Lab } from "./lab.js";

/** The folder that `crdlift inject --out` writes, for the release `demo`. */
export async function injected(input: string, namespace: string, ...flags: string[]): Promise<string> {
  const out = scratchFolder();
  const args = [
    "inject",
    "--release=demo",
    `--namespace=${namespace}`,
    `--out=${out}`,
    "--set=crdlift.settle=1s",
    ...flags,
  ];
  await run(process.execPath, [program, ...args], { input, env: { HELM_BIN: await toolPath("helm3") } });
  return out;
}

export async function jobOutcome(lab: Lab, folder: string): Promise<{ end: string; log: string }> {
  const job = () => lab.get("-f", join(folder, "job.yaml"));
  const endOf = async () =>
    (await job()).status.conditions?.find(({ type }) => ["Complete", "Failed"].includes(type))?.type;
  const end = await waitFor("the Job", endOf, { intervalMs: 1_000 });
  const { name, namespace } = (await job()).metadata;
  return { end, log: (await lab.kubectl(["logs", `job/${name}`, "-n", namespace])).stdout };
}

/** As the manual says. `flags` are for main/. A Job that fails throws, with its log. */
export async function applyStages(lab: Lab, out: string, namespace: string, flags: string[] = []): Promise<void> {
  for (const stage of ["pre", "main", "post"]) {
    const args = ["apply", "-n", namespace, "-f", join(out, stage), ...(stage === "main" ? flags : [])];
    await lab.kubectl(args, { env: { KUBECTL_APPLYSET: "true" } });
    const { end, log } = stage === "main" ? { end: "Complete", log: "" } : await jobOutcome(lab, join(out, stage));
    if (end !== "Complete") throw new Error(log);
  }
}

export const objectsUnder = (folder: string) =>
  readdirSync(folder).flatMap((file) =>
    parseAllDocuments(readFileSync(join(folder, file), "utf8")).map((document) => document.toJS()),
  );

/** What Flux's source says of `postBuild`: each object's YAML is substituted as text, unless the object opts out. */
export function postBuild(objects, variables: Record<string, string>) {
  const substitute = (text: string) =>
    text.replace(/\$\$|\$\{(\w*)[^}]*\}/g, (_, name) => (name === undefined ? "$" : (variables[name] ?? "")));
  return objects.map((object) =>
    object.metadata.annotations?.["kustomize.toolkit.fluxcd.io/substitute"] === "disabled"
      ? object
      : parse(substitute(stringify(object, { lineWidth: 0 }))),
  );
}
