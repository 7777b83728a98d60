/** Builds all that a tag publishes, from a checkout in which `npm ci` has run. The release workflow only uploads it. */
import { cp, mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command } from "commander";
import { create } from "tar";
import { parse, stringify } from "yaml";
import { sha256 } from "../../hooks/src/model/json.js";
import { publishedBy, withInstallLines, type PackageManifest } from "./install-lines.js";
import { repositoryRoot } from "./lab/lab.js";
import { run } from "./lab/process.js";
import { toolPath } from "./lab/tools.js";

interface Options {
  out: string;
  repository?: string;
  tag?: string;
  image?: boolean;
  nodeDigest?: string;
}

const inRepository = (path: string): string => join(repositoryRoot, path);
const manifest = JSON.parse(await readFile(inRepository("package.json"), "utf8")) as PackageManifest & {
  files: string[];
};
const { version, repository: setting } = publishedBy(manifest);

const options = new Command("scripts/release")
  .option("--out <dir>", "where the artefacts go", "release")
  .option(
    "--repository <owner/name>",
    "the GitHub repository that publishes them",
    process.env.GITHUB_REPOSITORY ?? setting,
  )
  .option("--tag <tag>", "fail unless this is the package's version, with a v in front")
  .option("--image", "also build the image, with docker buildx, as an OCI archive")
  .option("--node-digest <sha256:…>", "pin the hooks' default image, and the image's base, to this digest")
  .parse()
  .opts<Options>();

if (options.tag !== undefined && options.tag !== `v${version}`)
  throw new Error(`the tag ${options.tag} is not v${version}`);
if (options.repository !== setting)
  console.error(
    `warning: package.json does not name ${options.repository}, so the docs' install lines don't lead there`,
  );

if (options.nodeDigest !== undefined && !/^sha256:[\da-f]{64}$/.test(options.nodeDigest))
  throw new Error(`--node-digest ${options.nodeDigest} is not sha256: and 64 hexadecimal digits`);

const { image: node } = parse(await readFile(inRepository("hooks/chart/values.yaml"), "utf8")) as {
  image: Record<"registry" | "repository" | "tag", string>;
};
const pinnedImage = options.nodeDigest && `${node.registry}/${node.repository}:${node.tag}@${options.nodeDigest}`;

async function pin(libraryChart: string): Promise<void> {
  if (pinnedImage) await writeFile(join(libraryChart, "files/pinned-image"), `${pinnedImage}\n`);
}

async function charts(out: string, stage: string): Promise<void> {
  for (const chart of ["hooks/chart", "chart"])
    await cp(inRepository(chart), join(stage, chart), { recursive: true, dereference: true });
  for (const library of ["hooks/chart", "chart/charts/crdlift"]) await pin(join(stage, library));
  await run(await toolPath("helm3"), ["package", "hooks/chart", "chart", `--destination=${out}`], { cwd: stage });
}

/** Of what the bundles hold, which no scanner can see from outside. */
async function sbom(out: string): Promise<void> {
  const { stdout } = await run("npm", ["sbom", "--sbom-format=cyclonedx", "--omit=dev"], { cwd: repositoryRoot });
  await writeFile(join(out, `crdlift-${version}.cdx.json`), stdout);
}

/** By file name alone, as a release's downloads lie side by side. */
async function checksums(folders: string[]): Promise<string> {
  const lines: string[] = [];
  for (const folder of folders) {
    for (const file of await readdir(folder)) lines.push(`${sha256(await readFile(join(folder, file)))}  ${file}\n`);
  }
  return lines.join("");
}

/** npm checks a package's `repository` against the workflow that publishes it, so a fork's differs. */
async function npmPackage(out: string, stage: string): Promise<void> {
  for (const path of [...manifest.files, "LICENSE"])
    await cp(inRepository(path), join(stage, path), { recursive: true });
  await pin(join(stage, "hooks/chart"));
  const readme = await readFile(inRepository("README.md"), "utf8");
  await writeFile(join(stage, "README.md"), withInstallLines(readme, { version, repository: options.repository }));
  const repository = options.repository && { type: "git", url: `git+https://github.com/${options.repository}.git` };
  // The bundle holds its dependencies, and the scripts are a checkout's.
  const published = {
    ...manifest,
    repository,
    scripts: undefined,
    dependencies: undefined,
    devDependencies: undefined,
  };
  await writeFile(join(stage, "package.json"), JSON.stringify(published, undefined, 2));
  await run("npm", ["pack", `--pack-destination=${out}`], { cwd: stage });
}

/** With the program inside it, so that it needs nothing but Node. */
async function pluginArchive(out: string, stage: string): Promise<void> {
  const plugin = parse(await readFile(inRepository("plugin/plugin.yaml"), "utf8")) as object;
  await writeFile(
    join(stage, "plugin.yaml"),
    stringify({ ...plugin, version, command: "node $HELM_PLUGIN_DIR/crdlift.mjs helm" }),
  );
  await cp(inRepository("dist/crdlift.js"), join(stage, "crdlift.mjs"));
  for (const path of ["LICENSE", "examples/migrations"])
    await cp(inRepository(path), join(stage, path), { recursive: true });
  await create({ gzip: true, portable: true, cwd: stage, file: join(out, `helm-crdlift-${version}.tgz`) }, [
    "plugin.yaml",
    "crdlift.mjs",
    "LICENSE",
    "examples",
  ]);
}

async function image(out: string): Promise<void> {
  const output = `--output=type=oci,dest=${join(out, `crdlift-${version}.tar`)}`;
  const base = pinnedImage ? [`--build-arg=NODE=${pinnedImage}`] : [];
  await run("docker", ["buildx", "build", "--platform=linux/amd64,linux/arm64", output, ...base, repositoryRoot]);
}

for (const [folder, build] of Object.entries({
  charts,
  npm: npmPackage,
  plugin: pluginArchive,
  sbom,
  ...(options.image && { image }),
})) {
  const [out, stage] = [resolve(options.out, folder), await mkdtemp(join(tmpdir(), "crdlift-release-"))];
  await mkdir(out, { recursive: true });
  await build(out, stage).finally(() => rm(stage, { recursive: true }));
  console.log(out);
}
// The npm package has the library chart's file name, and npm's own provenance.
const attached = ["charts", "plugin", "sbom"].map((folder) => resolve(options.out, folder));
await writeFile(resolve(options.out, "SHA256SUMS"), await checksums(attached));
