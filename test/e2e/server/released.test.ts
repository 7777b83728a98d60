import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import { build } from "esbuild";
import { parseJson } from "../../../hooks/src/model/json.js";
import { crdlift, exited } from "../../support/cli.js";
import { scratchFolder } from "../../support/helm-charts.js";
import { repositoryRoot, run } from "../../support/lab.js";
import { inPhases, move, specOf, typedUpdate } from "../../support/moves.js";
import { integer, listOf, object, text, useWidgets, type Widgets } from "../../support/widgets.js";

// A rollback runs the code of the release that it goes back to, which is built here from this repository's history.
const RELEASES = ["a5ccc3e", "8fb190f"];
const git = (...args: string[]) => run("git", ["-C", repositoryRoot, ...args], { allowFailure: true });
const hasHistory = (await git("cat-file", "-e", RELEASES[0])).code === 0;
if (!hasHistory) process.stderr.write(`Skipping the runs of ${RELEASES.join(" and ")}: this checkout lacks them.\n`);

const { lab, fresh } = useWidgets();
const withReleased = (name: string, body: (w: Widgets) => Promise<void>) =>
  (hasHistory ? test.concurrent : test.skip)(name, async () => body(await fresh()));
const scratch = scratchFolder();
const entryOf = (commit: string) => join(scratch, `${commit}.mjs`);

beforeAll(async () => {
  symlinkSync(join(repositoryRoot, "node_modules"), join(scratch, "node_modules"));
  for (const commit of hasHistory ? RELEASES : []) {
    const folder = join(scratch, commit);
    mkdirSync(folder);
    await git("archive", `--output=${folder}/source.tar`, commit, "hooks/src", "schemas", "package.json");
    await run("tar", ["-C", folder, "-xf", `${folder}/source.tar`]);
    const banner = { js: `import{createRequire as __from}from"node:module";const require=__from("/");` };
    const entryPoints = [`${folder}/hooks/src/main.ts`];
    await build({ entryPoints, bundle: true, platform: "node", format: "esm", banner, outfile: entryOf(commit) });
  }
});

const first = (w: Widgets) => w.crd({ versions: ["v1beta1"], spec: object({ size: integer, legacy: text }) });
const second = (w: Widgets) => w.crd({ spec: object({ count: integer, colour: text }) });
const steps = [move("size", "count"), { drop: { path: "spec.legacy" } }];

for (const commit of RELEASES) {
  withReleased(`an upgrade that ${commit} began is finished, and rolled back from its backup`, async (w) => {
    const entry = entryOf(commit);
    await w.ship(first(w), { entry, version: "1" });
    await w.put("w", { size: 1, legacy: "x" }, { version: "v1beta1" });
    await w.ship(second(w), { entry, steps, version: "2", phase: "pre" });
    await w.patch("w", { spec: { size: 2 } });
    await w.ship(second(w), { steps, version: "2", phase: "post" });
    expect([await specOf(w), await w.storedIn()]).toEqual([{ count: 2 }, ["v1"]]);
    expect((await w.ship(second(w), { steps, version: "2" })).writes).toEqual([]);
    await inPhases(w, first(w), { version: "1", flags: ["--rollback"] });
    expect(await specOf(w, "w", "v1beta1")).toEqual({ size: 2, legacy: "x" });
  });
}

const entry = entryOf("8fb190f");
const rules = (field: string) => listOf(object({ name: text, [field]: text }));
const before = (w: Widgets) => w.crd({ spec: object({ seconds: integer, a: text, rules: rules("host"), note: text }) });
const after = (w: Widgets) =>
  w.crd({ spec: object({ millis: integer, b: text, rules: rules("to"), note: text, tier: text }) });
const computed = [
  move("seconds", "millis", { value: "self * 1000", back: "self / 1000" }),
  move("a", "b"),
  move("rules[*].host", "rules[*].to"),
  { set: { path: "spec.tier", value: "object.spec.note + '-tier'" } },
];
const OLD = { seconds: 1, a: "x", rules: [{ name: "r", host: "h" }], note: "n" };

for (const upTo of ["pre", undefined] as const) {
  withReleased(`edits at either end, after the ${upTo ?? "post"} of 8fb190f, are kept`, async (w) => {
    await w.ship(before(w), { entry, version: "1" });
    await w.put("w", OLD);
    await w.ship(after(w), { entry, steps: computed, version: "2", phase: upTo });
    const old = upTo
      ? { seconds: 2, rules: [{ name: "r", host: "g", to: "h" }] }
      : { millis: 2000, rules: [{ name: "r", to: "g" }] };
    await w.patch("w", { spec: { ...old, b: "y", tier: "mine" } });
    await inPhases(w, after(w), { steps: computed, version: "2" });
    const { spec, metadata } = await w.get("w");
    expect(spec).toEqual({ millis: 2000, b: "y", rules: [{ name: "r", to: "g" }], note: "n", tier: "mine" });
    expect(metadata.annotations).toBeUndefined();
  });

  withReleased(`8fb190f rolls back over what today's ${upTo ?? "post"} recorded, and nothing is lost`, async (w) => {
    await w.ship(before(w), { entry, version: "1" });
    await w.put("w", OLD);
    await w.ship(after(w), { steps: computed, version: "2", phase: upTo });
    await w.patch("w", { spec: { millis: 2000, b: "y" } });
    const backups = (await w.run(["backups"])).backups;
    await inPhases(w, before(w), { entry, version: "1", flags: ["--rollback"] });
    expect(await specOf(w)).toMatchObject({ ...OLD, seconds: 2, a: "y" });
    expect((await w.run(["backups"])).backups).toEqual(expect.arrayContaining(backups));
    await typedUpdate(w, Object.keys(OLD), { a: "z", rules: [{ name: "r", host: "g" }] });
    await inPhases(w, after(w), { steps: computed, version: "2" });
    expect(await specOf(w)).toEqual({
      millis: 2000,
      b: "z",
      rules: [{ name: "r", to: "g" }],
      note: "n",
      tier: "n-tier",
    });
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
