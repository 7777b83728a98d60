import { Option, type Command } from "commander";
import { readLibrary } from "../adopt/vendor.js";
import { joinManifest, objectsIn, type Rendered } from "../helm/manifest.js";
import { generate } from "../inject/argocd.js";
import { inject, type InjectOptions } from "../inject/inject.js";
import { inStages } from "../inject/stages.js";
import { checkDestination, writeStages } from "../inject/write.js";
import { isChartFolder } from "../load/chart.js";
import { loadCrds, readSources } from "../load/release.js";
import { InputError } from "../model/input-error.js";
import { stringifyJson } from "../model/json.js";
import type { Report } from "../model/report.js";
import { withKeepResources } from "./adopt.js";
import { defineCommand, reportFailure, runCommand, type CommonOptions } from "./command.js";
import { repeated } from "./flags.js";
import { withValueFlags } from "./sources.js";

type InjectFlags = CommonOptions & InjectOptions & { migrations?: string[]; out?: string; for?: "argocd" };

const NEEDS_ORDER =
  "give --out DIR, for kubectl or Flux, or --for argocd: applied as one stream, the operator would change before its CRDs are checked";

export function addInject(program: Command): void {
  const command = defineCommand(
    program,
    "inject [path...]",
    "put crdlift's Jobs in place of the CRDs and custom resources in rendered manifests",
    "crdlift inject manifests/ --release gpu --namespace gpu-system --out deploy/",
  );
  withKeepResources(withValueFlags(command))
    .requiredOption("--release <name>", "what to call this set of manifests; keep it fixed")
    .requiredOption("-n, --namespace <name>", "where the hooks run")
    .option("--out <dir>", "write pre/, main/ and post/, to be applied in that order")
    .addOption(
      new Option("--for <deployer>", "print one stream, whose hooks it runs in order")
        .choices(["argocd"])
        .conflicts("out"),
    )
    .option("--migrations <path>", "Migration files; those among the manifests count too", repeated(String))
    .option("--app-version <version>", "orders this release against others (default: the workloads' version label)")
    .option("--chart <name>", "releases of one chart are ordered by their app versions")
    .action((given: string[], options: InjectFlags) => {
      const [paths, { out }] = [given.length > 0 ? given : ["-"], options];
      if (out !== undefined) return runCommand(options, () => injectStages(paths, out, options));
      return print(options, () =>
        options.for ? injectInto(paths, options) : Promise.reject(new InputError(NEEDS_ORDER)),
      );
    });

  defineCommand(
    program,
    "argocd-generate",
    "Argo CD's config management plugin: render the chart in this folder, and inject the hooks",
    "crdlift argocd-generate",
  ).action((options: CommonOptions) =>
    print(options, async () => generate(process.cwd(), await readLibrary(), process.env)),
  );
}

async function injectStages(paths: string[], out: string, options: InjectFlags): Promise<Report> {
  checkDestination(out, paths);
  await writeStages(inStages(await injectInto(paths, options)), out);
  const summary = `Wrote ${out}. Apply pre/ and wait for its Job, then apply main/, and then post/.`;
  return { status: "done", steps: [], findings: [], summary };
}

async function injectInto(paths: string[], options: InjectFlags): Promise<Rendered[]> {
  const chart = paths.find((path) => isChartFolder(path) || path.endsWith(".tgz"));
  if (chart) throw new InputError("is a chart; pipe `helm template --include-crds` into this", { file: chart });
  const sources = await readSources({ crds: paths, migrations: options.migrations ?? [], resources: [] });
  // Empty output would have a deployer prune everything.
  if (sources.crds.length === 0) throw new InputError("holds no manifest", { file: sources.origin });
  // Here a fault still has its file and line.
  loadCrds(sources);
  const documents = [...sources.crds, ...sources.migrations].map(({ text, file }) => ({ text, source: file }));
  return inject(documents, await readLibrary(), options);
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
