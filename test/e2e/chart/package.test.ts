import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parse } from "yaml";
import { slowTest } from "../../support/full.js";
import { scratchFolder, Widgets } from "../../support/helm-charts.js";
import { repositoryRoot, run, useLab } from "../../support/lab.js";

const lab = useLab({ apiOnly: true });
const read = (path: string) => parse(readFileSync(join(repositoryRoot, path), "utf8"));
const { version } = read("package.json");

/** Installs the package in an empty project, and has its command write a CRD. */
async function expectToWork(source: string, widgets: Widgets): Promise<void> {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, "package.json"), "{}");
  await run("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", source], { cwd });
  writeFileSync(join(cwd, "crd.json"), JSON.stringify(widgets.crd(["size"])));
  await run("node_modules/.bin/crdlift", ["upgrade", "--crds", "crd.json"], {
    cwd,
    env: { KUBECONFIG: lab.kubeconfig },
  });
  expect(await lab.servedVersions(widgets.name)).toEqual(["v1"]);
  expect(existsSync(join(cwd, "node_modules/crdlift/hooks/chart/files/crdlift.js.br"))).toBe(true);
}

test("the package, the plugin and both charts have one version", () => {
  const chart = read("chart/Chart.yaml");
  const versions = [
    read("hooks/chart/Chart.yaml").version,
    read("plugin/plugin.yaml").version,
    chart.version,
    chart.appVersion,
    chart.dependencies[0].version,
  ];
  expect(versions).toEqual(Array(5).fill(version));
});

test("installed from npm pack's tarball, the command upgrades a cluster", async () => {
  const folder = scratchFolder();
  await run("npm", ["pack", "--ignore-scripts", "--pack-destination", folder], { cwd: repositoryRoot });
  await expectToWork(join(folder, `crdlift-${version}.tgz`), new Widgets("tarball"));
});

slowTest("installed from a Git URL, which holds nothing built, the command upgrades a cluster", async () => {
  const cwd = scratchFolder();
  const { stdout } = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: repositoryRoot,
  });
  for (const path of stdout.split("\0").filter((path) => path && existsSync(join(repositoryRoot, path)))) {
    cpSync(join(repositoryRoot, path), join(cwd, path), { recursive: true, verbatimSymlinks: true });
  }
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  for (const args of [["init"], ["add", "--all"], ["commit", "--no-gpg-sign", "--message=Release"]]) {
    await run("git", [...identity, ...args], { cwd });
  }
  await expectToWork(`git+file://${cwd}`, new Widgets("git"));
});

slowTest("the files that the Dockerfile's build gets are enough to build the command", async () => {
  const cwd = scratchFolder();
  const context = readFileSync(join(repositoryRoot, ".dockerignore"), "utf8").match(/(?<=^!).+$/gm)!;
  for (const path of context) cpSync(join(repositoryRoot, path), join(cwd, path), { recursive: true });
  await run("ln", ["-s", join(repositoryRoot, "node_modules"), "node_modules"], { cwd });
  await run("npm", ["run", "build"], { cwd });
  const alone = join(scratchFolder(), "crdlift.mjs");
  cpSync(join(cwd, "dist/crdlift.js"), alone);
  expect((await run(process.execPath, [alone, "--version"])).stdout).toContain(version);
});
