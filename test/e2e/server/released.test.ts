import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import { build } from "esbuild";
import { parseJson } from "../../../hooks/src/model/json.js";
import { crdlift, exited } from "../../support/cli.js";
import { scratchFolder } from "../../support/helm-charts.js";
import { repositoryRoot, run } from "../../support/lab.js";
import { integer, object, text, useWidgets, type Widgets } from "../../support/widgets.js";

// A rollback runs the code of the release that it goes back to, which is built here from this repository's history.
const RELEASED = "a5ccc3e";
const git = (...args: string[]) => run("git", ["-C", repositoryRoot, ...args], { allowFailure: true });
const hasHistory = (await git("cat-file", "-e", RELEASED)).code === 0;
if (!hasHistory) process.stderr.write(`Skipping the runs of ${RELEASED}: this checkout lacks that commit.\n`);

const { lab, fresh } = useWidgets();
const withReleased = (name: string, body: (w: Widgets) => Promise<void>) =>
  (hasHistory ? test.concurrent : test.skip)(name, async () => body(await fresh()));
const folder = scratchFolder();
const entry = join(folder, "released.mjs");

beforeAll(async () => {
  if (!hasHistory) return;
  await git("archive", `--output=${folder}/source.tar`, RELEASED, "hooks/src", "schemas");
  await run("tar", ["-C", folder, "-xf", `${folder}/source.tar`]);
  symlinkSync(join(repositoryRoot, "node_modules"), join(folder, "node_modules"));
  const banner = { js: `import{createRequire as __from}from"node:module";const require=__from("/");` };
  await build({
    entryPoints: [`${folder}/hooks/src/main.ts`],
    bundle: true,
    platform: "node",
    format: "esm",
    banner,
    outfile: entry,
  });
});

const first = (w: Widgets) => w.crd({ versions: ["v1beta1"], spec: object({ size: integer, legacy: text }) });
const second = (w: Widgets) => w.crd({ spec: object({ count: integer, colour: text }) });
const steps = [{ move: { from: "spec.size", to: "spec.count" } }, { drop: { path: "spec.legacy" } }];

withReleased("an upgrade that the released code began is finished", async (w) => {
  await w.ship(first(w), { entry, version: "1" });
  await w.put("a", { size: 1, legacy: "x" }, { version: "v1beta1" });
  await w.ship(second(w), { entry, steps, version: "2", phase: "pre" });
  await w.patch("a", { spec: { size: 2 } });
  await w.ship(second(w), { steps, version: "2", phase: "post" });
  expect([(await w.get("a")).spec, await w.served()]).toEqual([{ count: 2 }, ["v1"]]);
  expect((await w.ship(second(w), { steps, version: "2" })).writes).toEqual([]);
});

for (const upTo of ["pre", undefined] as const) {
  withReleased(`the released code rolls back over what ${upTo ?? "post"} recorded, and nothing is lost`, async (w) => {
    await w.ship(first(w), { entry, version: "1" });
    await w.put("a", { size: 1 }, { version: "v1beta1" });
    await w.ship(second(w), { steps, version: "2", phase: upTo });
    await w.patch("a", { spec: { count: 2, colour: "red" } });
    for (const phase of ["pre", "post"] as const) {
      const outcome = await w.ship(first(w), { entry, version: "1", phase, flags: ["--rollback"] });
      expect(outcome.findings.map(({ code }) => code)).toEqual(["newer-installed"]);
    }
    expect((await w.get("a", "v1beta1")).spec).toEqual({ size: 2, count: 2, colour: "red" });
    await w.patch("a", { spec: { size: 3 } }, { version: "v1beta1" });
    await w.ship(second(w), { steps, version: "2" });
    expect((await w.get("a")).spec).toEqual({ count: 3, colour: "red" });
  });
}

test("what the released code's rollback made of today's records is upgraded again", async () => {
  const fixture = (name: string) => join(repositoryRoot, "test/fixtures/formats", name);
  await lab.kubectl(["create", "-f", fixture("v1-rolled-back/stored-crd.json")]);
  await lab.kubectl(["wait", "--for=condition=Established", "-f", fixture("v1-rolled-back/stored-crd.json")]);
  await lab.kubectl(["create", "-f", fixture("v1-rolled-back/stored-object.json")]);
  const shipped = [`--crds=${fixture("v1/crd.yaml")}`, `--migrations=${fixture("v1/migration.yaml")}`];
  exited(0, await crdlift(lab, ["upgrade", ...shipped, "--release=main", "--app-version=2.0.0", "--settle=0s"]));
  const [{ value }] = await lab.etcdGet("/registry/example.com/");
  expect(parseJson(value).spec).toEqual({ count: 3 });
});
