import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { expect, test } from "@jest/globals";
import { parse, stringify } from "yaml";
import { program } from "../../support/cli.js";
import { scratchFolder, Widgets } from "../../support/helm-charts.js";
import { repositoryRoot, run, toolPath, useLab } from "../../support/lab.js";

const lab = useLab({ apiOnly: true });

test("the fleet example gives a line for each context, and writes nothing", async () => {
  const cwd = scratchFolder();
  const config = parse(readFileSync(lab.kubeconfig, "utf8"));
  config.users.push({ name: "expired", user: { token: "expired" } });
  config.contexts.push({ name: "an expired one", context: { cluster: "lab", user: "expired" } });
  writeFileSync(join(cwd, "kubeconfig"), stringify(config));
  writeFileSync(join(cwd, "crd.yaml"), stringify(new Widgets("fleet").crd(["size"])));
  symlinkSync(program, join(cwd, "crdlift"));
  for (const tool of ["kubectl", "jq"] as const) symlinkSync(await toolPath(tool), join(cwd, tool));

  const env = { PATH: [cwd, process.env.PATH].join(delimiter), KUBECONFIG: join(cwd, "kubeconfig") };
  const script = join(repositoryRoot, "examples/fleet/plan-all");
  const { code, stdout } = await run(script, ["--crds", "crd.yaml"], { cwd, env, allowFailure: true });
  expect(stdout).toMatch(/^an expired one\tfailed\t0\t\S+\nlab\tplanned\t[1-9]\t\n$/);
  expect(code).toBe(1);
  expect((await lab.get("crd")).items).toEqual([]);
});
