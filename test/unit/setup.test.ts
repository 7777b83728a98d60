import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { scratchFolder } from "../support/helm-charts.js";
import { repositoryRoot, run } from "../support/lab.js";

test.each([
  ["demo", [], "https://nodejs.org"],
  ["test", [], "https://nodejs.org"],
  ["demo", ["node", "npm"], "micro.mamba.pm/install.sh"],
  ["test", ["node", "npm"], "micro.mamba.pm/install.sh"],
])("scripts/%s, on a machine with only %j, says how to get the rest", async (script, programs, advice) => {
  const bin = scratchFolder();
  for (const name of ["dirname", ...programs])
    symlinkSync((await run("sh", ["-c", `command -v ${name}`])).stdout.trim(), join(bin, name));
  const options = { env: { PATH: bin, MAMBA_EXE: "" }, allowFailure: true };
  expect(await run(join(repositoryRoot, "scripts", script), [], options)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(advice),
  });
});
