import type { Command } from "commander";
import { readLibrary } from "../adopt/vendor.js";
import { joinManifest, objectsIn, type Rendered } from "../helm/manifest.js";
import { generate } from "../inject/argocd.js";
import { inject, type InjectOptions } from "../inject/inject.js";
import { isChartFolder } from "../load/chart.js";
import { loadCrds, readSources } from "../load/release.js";
import { InputError } from "../model/input-error.js";
import { stringifyJson } from "../model/json.js";
import { withKeepResources } from "./adopt.js";
import { defineCommand, reportFailure, type CommonOptions } from "./command.js";
import { repeated } from "./flags.js";
import { withValueFlags } from "./sources.js";

type InjectFlags = CommonOptions & InjectOptions & { migrations?: string[] };

export function addInject(program: Command): void {
  const command = defineCommand(
    program,
    "inject [path...]",
    "print rendered manifests with crdlift's hooks in place of their CRDs and custom resources",
    "crdlift inject manifests/ --release gpu --namespace gpu-system | kubectl apply -f -",
  );
  withKeepResources(withValueFlags(command))
    .requiredOption("--release <name>", "what to call this set of manifests; keep it fixed")
    .requiredOption("-n, --namespace <name>", "where the hooks run")
    .option("--migrations <path>", "Migration files; those among the manifests count too", repeated(String))
    .option("--app-version <version>", "orders this release against others (default: the workloads' version label)")
    .option("--chart <name>", "releases of one chart are ordered by their app versions")
    .action((paths: string[], options: InjectFlags) =>
      print(options, () => injectInto(paths.length > 0 ? paths : ["-"], options)),
    );

  defineCommand(
    program,
    "argocd-generate",
    "Argo CD's config management plugin: render the chart in this folder, and inject the hooks",
    "crdlift argocd-generate",
  ).action((options: CommonOptions) =>
    print(options, async () => generate(process.cwd(), await readLibrary(), process.env)),
  );
}

async function injectInto(paths: string[], options: InjectFlags): Promise<Rendered[]> {
  const chart = paths.find((path) => isChartFolder(path) || path.endsWith(".tgz"));
  if (chart) throw new InputError("is a chart; pipe `helm template --include-crds` into this", { file: chart });
  const sources = await readSources({ crds: paths, migrations: options.migrations ?? [], resources: [] });
  // Empty output would have a deployer prune everything.
  if (sources.crds.length === 0) throw new InputError("holds no manifest", { file: sources.origin });
  // Here a fault still has its file and line.
  if (loadCrds(sources).crds.length === 0)
    process.stderr.write("crdlift: the manifests hold no CRD, so no hook is added.\n");
  const documents = [...sources.crds, ...sources.migrations].map(({ text, file }) => ({ text, source: file }));
  return inject(documents, await readLibrary(), { ...options, baseValues: { crdlift: { withoutHelm: true } } });
}

/** Standard output has the manifests, or nothing: a failure must not be piped into an apply. */
async function print({ output }: CommonOptions, work: () => Promise<Rendered[]>): Promise<void> {
  try {
    const documents = await work();
    const list = (): string =>
      `${stringifyJson({ apiVersion: "v1", kind: "List", items: documents.flatMap(objectsIn) })}\n`;
    process.stdout.write(output === "json" ? list() : joinManifest(documents));
  } catch (error) {
    await reportFailure({ output: "text" }, error);
  }
}
