/** The plugin learns a chart's templated CRDs, and takes them out of Helm's manifest, as Helm's post-renderer. */
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { delimiter, dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { joinManifest, splitManifest } from "../helm/manifest.js";
import { objectsOf, partition, type Partition } from "../helm/partition.js";
import { askHelm, crdlift, pipeThrough } from "../helm/programs.js";
import { withScratch, writeFiles } from "../helm/render.js";
import { MIB } from "../load/limits.js";
import { digest, parseJson, stringifyJson } from "../model/json.js";
import { only, valueOf, without, written, type Flag } from "./arguments.js";
import { flagFor } from "./session.js";

interface Task {
  /** The user's own post-renderer, which goes first. */
  theirs: Flag[];
  isHelm4: boolean;
  /** Helm gets nothing back, so that it looks up no kind which is not served yet. */
  onlyLook: boolean;
  resultFile: string;
  /** What `pre` has run with. It runs again if these CRDs turn out to be others, before Helm applies anything. */
  pre?: { crds: string; flags: string[] };
}

export interface PostRenderer {
  /** The user's flags, with this post-renderer in place of theirs. */
  flags: Flag[];
  env: NodeJS.ProcessEnv;
  /** Once Helm has run: what it rendered. */
  result(): Promise<Partition>;
}

const FLAGS = ["--post-renderer", "--post-renderer-args"];
/** Helm takes no file above 5 MiB. */
const PIECE = 4 * MIB;
const NAME = "crdlift-post-renderer";

export async function postRenderer(
  flags: readonly Flag[],
  how: Pick<Task, "isHelm4" | "onlyLook" | "pre">,
  scratch: string,
): Promise<PostRenderer> {
  const folder = join(scratch, randomUUID());
  const task: Task = { ...how, theirs: only(flags, FLAGS), resultFile: join(folder, "result.json") };
  await writeFiles(folder, [["task.json", JSON.stringify(task)]]);
  const args = [process.argv[1] ?? "", "helm", "post-render", join(folder, "task.json")];
  const own = how.isHelm4
    ? [{ name: "--post-renderer", value: NAME }]
    : [
        { name: "--post-renderer", value: process.execPath },
        ...args.map((value) => ({ name: "--post-renderer-args", value })),
      ];
  return {
    flags: [...without(flags, FLAGS), ...own],
    env: how.isHelm4 ? { HELM_PLUGINS: await pluginsWith(args, join(folder, "plugins")) } : {},
    result: async () => parseJson(await readFile(task.resultFile, "utf8")) as unknown as Partition,
  };
}

/** Helm 4's post-renderers are plugins. This folder has ours for one run, beside links to the user's. */
async function pluginsWith(args: string[], folder: string): Promise<string> {
  const runtimeConfig = { platformCommand: [{ command: "node", args }] };
  const plugin = {
    apiVersion: "v1",
    type: "postrenderer/v1",
    name: NAME,
    version: "1.0.0",
    runtime: "subprocess",
    runtimeConfig,
  };
  await writeFiles(folder, [[`${NAME}/plugin.yaml`, JSON.stringify(plugin)]]);
  const theirs = process.env.HELM_PLUGINS ?? (await askHelm(["env", "HELM_PLUGINS"])).trim();
  for (const [i, parent] of theirs.split(delimiter).filter(existsSync).entries()) {
    for (const name of await readdir(parent))
      await symlink(resolve(parent, name), join(folder, `${i}-${name}`), "junction");
  }
  return folder;
}

/** What Helm runs. */
export async function postRender(taskFile: string): Promise<void> {
  const task = JSON.parse(await readFile(taskFile, "utf8")) as Task;
  const sorted = partition(splitManifest(await throughTheirs(await text(process.stdin), task)));
  await writeFile(task.resultFile, stringifyJson(sorted), { mode: 0o600 });
  const rendered = objectsOf(sorted.crds);
  if (task.pre && task.pre.crds !== digest(rendered)) {
    const flags = [...(await flagFor("--crds", join(dirname(taskFile), "crds"), rendered)), ...task.pre.flags];
    await crdlift(["upgrade", "--phase=pre", "--before-helm", ...flags], "stderr");
  }
  // Helm takes empty output for a failure.
  process.stdout.write(joinManifest(task.onlyLook ? [] : sorted.rest) || "# crdlift has this release's CRDs.\n");
}

async function throughTheirs(manifest: string, { theirs, isHelm4 }: Task): Promise<string> {
  const program = valueOf(theirs, "--post-renderer");
  if (!program) return manifest;
  const args = only(theirs, ["--post-renderer-args"]).map(({ value = "" }) => value);
  if (!isHelm4) return pipeThrough(program, args, manifest);
  // Only Helm can run one of its plugins, so it is given a chart that prints the manifest.
  return withScratch(async (chart) => {
    const bytes = Buffer.from(manifest);
    const pieces = Array.from({ length: Math.ceil(bytes.length / PIECE) }, (_, i) =>
      bytes.subarray(i * PIECE, (i + 1) * PIECE),
    );
    await writeFiles(chart, [
      ["Chart.yaml", "{apiVersion: v2, name: post-rendered, version: 1.0.0}"],
      ["templates/all.yaml", pieces.map((_, i) => `{{ .Files.Get "${i}" }}`).join("")],
      ...pieces.map((piece, i) => [String(i), piece] as const),
    ]);
    return askHelm(["template", chart, ...written(theirs)]);
  });
}
