import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parseJson, type Json } from "../../../hooks/src/model/json.js";
import { parseArguments, written } from "../../../hooks/src/plugin/arguments.js";
import { writeChart } from "../../support/helm-charts.js";
import { HELMS } from "../../support/helm.js";
import { run, toolPath } from "../../support/lab.js";
import { folderOf } from "../../unit/folder.js";
import { crdsOf, crdText, load, loadBeside, resourceText } from "../../unit/load/samples.js";

const text = crdText();

test("scalars are read as kubectl reads them", async () => {
  const scalars =
    "yes on Off y N = 0777 0o17 08 0x1F 0b11 1e3 1_000 +1 .5 1. 1:30 2024-01-01 2024-01-01T00:00:00Z ~ 1.10 9007199254740993 '0777' !!str_1 tRue";
  const resource = resourceText(
    scalars
      .split(" ")
      .map((scalar) => `\n  - ${scalar.replace("!!str_", "!!str ")}`)
      .join(""),
  );
  const args = ["label", "--local", "-f", "-", "a=b", "--output=json"];
  const { stdout } = await run(await toolPath("kubectl"), args, { input: resource, env: { KUBECONFIG: "/dev/null" } });
  const { resources } = await loadBeside("resources", resource);
  expect(resources![0].object.spec).toEqual((parseJson(stdout) as { spec: Json }).spec);
});

test.each([
  ["a quoted text that continues at its key's indentation", `\n  a:\n    b: 'one\n    two'\n    c: "three\n  four"`],
  ["a list in brackets that does", "\n  a: [1,\n  2]"],
  ["an empty item at the end of an inner list", "\n  - a:\n    - # none\n  - - -\n  - |\n    - -\n    - b"],
  ["a merge below a key, and above one", "\n  - &x {a: 1, b: 1}\n  - {a: 2, <<: [*x, {a: 3, c: 3}], b: 2}"],
  ["tags", "\n  - !!binary aGk=\n  - !other 1\n  - !other {a: 1}\n  - !!int '3'"],
])("%s is read as kubectl reads it", async (_, spec) => {
  const [input, args] = [resourceText(spec), ["label", "--local", "-f", "-", "a=b", "--output=json"]];
  const { stdout } = await run(await toolPath("kubectl"), args, { input, env: { KUBECONFIG: "/dev/null" } });
  expect((await loadBeside("resources", input)).resources![0].object.spec).toEqual(JSON.parse(stdout).spec);
});

test("a chart gives the CRDs of its enabled subcharts, as a folder and packaged", async () => {
  const sub = (name: string) => ({ name, crdlift: false, files: { "crds/a.yaml": crdText(undefined, name) } });
  const files = {
    "crdlift/crds/a.yaml": text,
    "values.yaml": "offs: {enabled: false}",
    ".helmignore": "*.old.yaml",
    "crds/a.old.yaml": "{",
  };
  const chart = writeChart({ crdlift: false, files, subcharts: [sub("ons"), sub("offs")] });
  const out = join(folderOf({}), "out");
  mkdirSync(out);
  await run(await toolPath("helm3"), ["package", chart, "--destination", out]);
  for (const path of [chart, join(out, "widgets-1.0.0.tgz")]) {
    const release = await load({ crds: [path] });
    expect(crdsOf(release).map(({ spec }) => spec.names.plural)).toEqual(["widgets", "ons"]);
    expect(release.chart).toEqual({ name: "widgets", appVersion: "1.0.0" });
  }
});

test.each(HELMS)("a command line is read as %s reads it", async (helm) => {
  const { stdout: help } = await run(await toolPath(helm), ["upgrade", "--help"]);
  const line = "--wait --version 1.2 gpu -if a.yaml --dry-run repo/chart --set a=b -ojson --atomic -n=apps --qps 5";
  const { release, chart, flags } = parseArguments(line.split(" "), help);
  expect([release, chart, written(flags).join(" ")]).toEqual([
    "gpu",
    "repo/chart",
    "--wait --version=1.2 --install --values=a.yaml --dry-run --set=a=b --output=json --atomic --namespace=apps --qps=5",
  ]);
  expect(() => parseArguments(["gpu", "--version", "chart"], help)).toThrow("give a release and a chart");
});
