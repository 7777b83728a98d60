import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import { slowTest } from "../../support/full.js";
import { scratchFolder } from "../../support/helm-charts.js";
import { repositoryRoot, run, toolPath, useLab } from "../../support/lab.js";

const lab = useLab();
const repository = scratchFolder();

async function ct(...args: string[]): Promise<string> {
  const [program, helm, kubectl] = [await toolPath("ct"), await toolPath("helm3"), await toolPath("kubectl")];
  const env = {
    PATH: [...[program, helm, kubectl].map(dirname), process.env.PATH].join(delimiter),
    HOME: lab.dir,
    KUBECONFIG: lab.kubeconfig,
    CT_CONFIG_DIR: join(program, "../../etc"),
  };
  const { stdout } = await run(program, [...args, "--config=ct.yaml"], { cwd: repository, env });
  return stdout;
}

const git = (...args: string[]) =>
  run("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", ...args], { cwd: repository });

/** ct takes the previous release from Git, so here the built code is committed too. */
beforeAll(async () => {
  for (const path of ["chart", "crds", "hooks/chart", "ct.yaml"]) {
    cpSync(join(repositoryRoot, path), join(repository, path), { recursive: true, verbatimSymlinks: true });
  }
  await git("init", "--initial-branch=main");
  await git("add", "--all");
  await git("commit", "--no-gpg-sign", "--message=Release");
  await git("update-ref", "refs/remotes/origin/main", "HEAD");
});

test("ct lint passes on both charts", async () => {
  expect(await ct("lint", "--charts=chart,hooks/chart")).toContain("All charts linted successfully");
});

slowTest("ct install passes with each values file", async () => {
  const output = await ct("install", "--charts=chart");
  const passed = output.matchAll(/^TEST SUITE: +(\S+)-crdlift-doctor\n.*\n.*\nPhase: +Succeeded$/gm);
  expect(new Set([...passed].map(([, release]) => release)).size).toBe(2);
});

test("ct install --upgrade passes, from a release with fewer fields", async () => {
  rmSync(join(repository, "chart/ci/pools-values.yaml"));
  const edit = (path: string, from: RegExp, to: string) =>
    writeFileSync(join(repository, path), readFileSync(join(repository, path), "utf8").replace(from, to));
  edit("chart/Chart.yaml", /^(version|appVersion): (\d+\.\d+)\.\d+$/gm, "$1: $2.99");
  edit("crds/gpunodepools.yaml", /^( +)policy:$/m, "$1note:\n$1  type: string\n$1policy:");

  const output = await ct("install", "--upgrade", "--skip-missing-values");
  expect(output).not.toMatch(/skipped because of/i);
  expect(output.match(/has been upgraded/g)).toHaveLength(2);
  expect(JSON.stringify((await lab.get("crd", "gpunodepools.gpu.crdlift.dev")).spec)).toContain('"note"');
});
