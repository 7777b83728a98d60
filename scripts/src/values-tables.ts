/** Writes each chart's README from its values, with helm-docs. With --check, only says which are out of date. */
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { repositoryRoot } from "./lab/lab.js";
import { run } from "./lab/process.js";
import { toolPath } from "./lab/tools.js";

for (const chart of ["hooks/chart", "chart"]) {
  const args = ["--dry-run", "--sort-values-order=file", "--log-level=warning"];
  const { stdout, stderr } = await run(await toolPath("helm-docs"), args, { cwd: join(repositoryRoot, chart) });
  // helm-docs exits with 0 after a broken template.
  if (stderr || !stdout) throw new Error(`helm-docs failed on ${chart}: ${stderr}`);
  const readme = join(repositoryRoot, chart, "README.md");
  const wanted = `${stdout.trimEnd()}\n`;
  if (!process.argv.includes("--check")) await writeFile(readme, wanted);
  else if ((await readFile(readme, "utf8")) !== wanted) {
    console.error(`${chart}/README.md is out of date: run \`npm run docs\`.`);
    process.exitCode = 1;
  }
}
