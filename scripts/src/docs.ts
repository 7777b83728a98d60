/** Writes the generated parts of the docs: the charts' READMEs and the install lines. With --check, only says which are out of date. */
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { publishedBy, withInstallLines, type PackageManifest } from "./install-lines.js";
import { repositoryRoot } from "./lab/lab.js";
import { run } from "./lab/process.js";
import { toolPath } from "./lab/tools.js";

const read = (path: string): Promise<string> => readFile(join(repositoryRoot, path), "utf8");

async function update(page: string, wanted: string): Promise<void> {
  if ((await read(page)) === wanted) return;
  if (!process.argv.includes("--check")) return writeFile(join(repositoryRoot, page), wanted);
  console.error(`${page} is out of date: run \`npm run docs\`.`);
  process.exitCode = 1;
}

async function chartReadme(chart: string): Promise<string> {
  const args = ["--dry-run", "--sort-values-order=file", "--log-level=warning"];
  const { stdout, stderr } = await run(await toolPath("helm-docs"), args, { cwd: join(repositoryRoot, chart) });
  // helm-docs exits with 0 after a broken template.
  if (stderr || !stdout) throw new Error(`helm-docs failed on ${chart}: ${stderr}`);
  return `${stdout.trimEnd()}\n`;
}

for (const chart of ["hooks/chart", "chart"]) await update(`${chart}/README.md`, await chartReadme(chart));

const published = publishedBy(JSON.parse(await read("package.json")) as PackageManifest);
const manual = (await readdir(join(repositoryRoot, "docs"), { recursive: true })).filter((file) =>
  file.endsWith(".md"),
);
for (const page of ["README.md", ...manual.map((file) => join("docs", file))]) {
  await update(page, withInstallLines(await read(page), published));
}
