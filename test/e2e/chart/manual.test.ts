import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { isFull } from "../../support/full.js";
import { scratchFolder } from "../../support/helm-charts.js";
import { repositoryRoot, run, toolPath, useLab } from "../../support/lab.js";

const read = (path: string) => readFileSync(join(repositoryRoot, path), "utf8");

(isFull ? describe : describe.skip)("the manual's commands", () => {
  const lab = useLab();
  const home = scratchFolder();

  /** A user's shell, with crdlift, Helm and kubectl on its PATH. */
  async function shell() {
    const bin = scratchFolder();
    symlinkSync(join(repositoryRoot, "dist/crdlift.js"), join(bin, "crdlift"));
    for (const tool of ["helm", "kubectl"] as const) symlinkSync(await toolPath(tool), join(bin, tool));
    const helm = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
    const env = { ...helm, PATH: `${bin}:${process.env.PATH}`, KUBECONFIG: lab.kubeconfig, KUBECACHEDIR: home };
    return (lines: string, cwd: string) => run("sh", ["-ec", `exec 2>&1\n${lines}`], { cwd, env, allowFailure: true });
  }

  test("the walkthrough runs as written, and prints what it shows", async () => {
    const [sh, checkout] = [await shell(), scratchFolder()];
    for (const path of ["examples/widgets", "hooks/chart"])
      cpSync(join(repositoryRoot, path), join(checkout, path), { recursive: true });
    const steps = [...read("docs/walkthrough.md").matchAll(/^```sh\n([^]*?)^```\n(?:\n```\n([^]*?)\n```)?/gm)];
    const codes = [];
    for (const [index, [, lines, shown = ""]] of steps.entries()) {
      // The first block changes to that folder.
      const { code, stdout } = await sh(lines, index === 0 ? checkout : join(checkout, "examples/widgets"));
      expect(stdout).toContain(shown);
      codes.push(code);
    }
    // The plan and the first upgrade are refused.
    expect(codes).toEqual([0, 1, 1, 0, 0, 0]);
  });

  test("the README shows the demo's plan", async () => {
    const [, line, shown] = /^\$ (crdlift plan .*)\n([^]*?)^```/m.exec(read("README.md"))!;
    const sh = await shell();
    expect(await sh("helm install gpu test/fixtures/earlier-chart --wait", repositoryRoot)).toMatchObject({ code: 0 });
    expect((await sh(line, repositoryRoot)).stdout).toBe(shown);
  });
});
