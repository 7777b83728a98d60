import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { InputError } from "../model/input-error.js";
import { splitManifest, type Rendered } from "./manifest.js";
import { askHelm, Exit } from "./programs.js";
import { valueFlags, type ValueOptions } from "./values.js";

export interface RenderOptions extends ValueOptions {
  release?: string;
  namespace?: string;
  kubeVersion?: string;
  apiVersions?: string[];
}

/** Helm's own default depends on how it was built, and can be older than a chart's `kubeVersion` allows. */
const KUBE_VERSION = "1.34.0";

export async function withScratch<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "crdlift-helm-"));
  try {
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

export async function writeFiles(folder: string, files: Iterable<readonly [string, Buffer | string]>): Promise<void> {
  for (const [path, content] of files) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content);
  }
}

/** `helm template` of a chart that is held in memory. `origin` is what a message calls it. */
export function renderFiles(
  files: Iterable<readonly [string, Buffer | string]>,
  origin: string,
  options: RenderOptions,
  flags: string[] = [],
): Promise<Rendered[]> {
  const { release = "release-name", namespace = "default", kubeVersion = KUBE_VERSION, apiVersions = [] } = options;
  return withScratch(async (scratch) => {
    const chart = join(scratch, "chart");
    await writeFiles(chart, files);
    const cluster = [`--kube-version=${kubeVersion}`, ...apiVersions.map((version) => `--api-versions=${version}`)];
    const args = [`--namespace=${namespace}`, ...cluster, ...(await valueFlags(options, scratch)), ...flags];
    try {
      return splitManifest(await askHelm(["template", ...args, "--", release, chart]));
    } catch (error) {
      const reason =
        error instanceof Exit
          ? `Helm can't render it: ${error.reason}`
          : `has to be rendered, which takes Helm, on PATH or in HELM_BIN (${(error as Error).message})`;
      throw new InputError(reason, { file: origin });
    }
  });
}
