import { expect } from "@jest/globals";
import { crdlift, exited } from "../support/cli.js";
import { integer, object, text, useWidgets, type Widgets } from "../support/widgets.js";

const { lab, scenario } = useWidgets();
const steps = [{ move: { from: "spec.old.size", to: "spec.count" } }];
const migrate = async (w: Widgets, code = 0) => exited(code, await crdlift(lab, ["migrate", w.name, "--settle=0s"]));

async function installOld(w: Widgets) {
  await w.ship(w.crd({ versions: ["v1beta1"], spec: object({ old: object({ size: integer }) }) }));
  await w.put("a", { old: { size: 1 } }, { version: "v1beta1" });
  return w.crd({ spec: object({ count: integer }) });
}

scenario("the command that an unfinished upgrade prints finishes its objects, and changes no spec", async (w) => {
  const next = await installOld(w);
  const [{ remedy }] = (await w.ship(next, { steps, flags: ["--settle=1h"] })).found("migration-unfinished");
  const [program, ...args] = remedy!.split("\n").at(-1)!.split(" ");
  const { generation } = (await w.live()).metadata;
  exited(0, await crdlift(lab, [...args, "--settle=0s"]));
  expect([program, await w.live()]).toMatchObject([
    "crdlift",
    { metadata: { generation }, status: { storedVersions: ["v1"] } },
  ]);
  const [{ apiVersion, spec, metadata }] = await w.stored();
  expect([apiVersion, spec, metadata.managedFields.map((entry) => entry.apiVersion)]).toEqual([
    `${w.group}/v1`,
    { count: 1 },
    [apiVersion],
  ]);
  expect((await crdlift(lab, args)).writes).toEqual([]);
  expect((await w.ship(next, { steps })).actions).toEqual(expect.not.arrayContaining(["rewrite", "migrate"]));
});

scenario("between the phases it only copies, as the old operator may still be running", async (w) => {
  const next = await installOld(w);
  await w.ship(next, { steps, phase: "pre" });
  await w.patch("a", { spec: { old: { size: 2 } } });
  await w.run(["migrate"]);
  expect((await w.get("a")).spec).toEqual({ old: { size: 2 }, count: 2 });
});

scenario(
  "it migrates the storage of a CRD that crdlift has never seen, whose old version can then be removed",
  async (w) => {
    await w.install(w.crd({ versions: ["v1alpha1"] }));
    await w.putMany(3, (size) => ({ size }), "v1alpha1");
    await w.install(w.crd({ versions: ["v1alpha1", "v1"] }));
    expect(await w.run(["migrate", w.name, "--dry-run"])).toMatchObject({ status: "planned", writes: [] });
    await migrate(w);
    expect([await w.storedIn(), (await w.live()).metadata.annotations]).toEqual([["v1"], undefined]);
    await w.install(w.crd());
    expect((await w.put("w0000", { size: 5 }, { force: false })).spec).toEqual({ size: 5 });
  },
);

scenario("it rewrites nothing where the storage version lacks a field that is set", async (w) => {
  const old = w.crd({ versions: ["v1alpha1"], spec: object({ hidden: text }) });
  await w.install(old);
  await w.put("a", { hidden: "x" }, { version: "v1alpha1" });
  const both = w.crd({ versions: ["v1alpha1", "v1"] });
  both.spec.versions[0].schema = old.spec.versions[0].schema;
  await w.install(both);
  expect(await migrate(w, 1)).toMatchObject({ writes: [], findings: [{ code: "field-in-use", path: "spec.hidden" }] });
});
