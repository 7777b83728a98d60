import { expect } from "@jest/globals";
import { integer, object, text, useWidgets, type Widgets } from "../support/widgets.js";

const { scenario, fresh } = useWidgets();
const bundle = (version: string) => ({ annotations: { "example.com/bundle-version": version } });
const first = (w: Widgets, metadata?: object) => w.crd({ spec: object({ size: integer, old: text }), metadata });
const second = (w: Widgets, metadata?: object) => w.crd({ spec: object({ size: integer, colour: text }), metadata });
const owners = async (w: Widgets) =>
  JSON.parse((await w.live()).metadata.annotations["crdlift.dev/record"]).owners.map(({ release }) => release);

scenario("an old copy doesn't overwrite a new one, and the message names both owners", async (w) => {
  await w.ship(second(w), { release: "a", version: "2.0.0" });
  await w.put("x", { colour: "red" });
  const before = (await w.live()).spec;
  const [finding] = (await w.ship(w.crd(), { release: "b", version: "1.0.0" })).found("newer-installed");
  expect(finding?.message).toMatch(new RegExp(`${w.namespace}/a .*${w.namespace}/b `));
  expect([(await w.live()).spec, await owners(w)]).toEqual([before, ["a", "b"]]);
});

for (const by of ["annotation", "chart"]) {
  scenario(`the newer of two owners wins, going by their ${by}`, async (w) => {
    const ship = (crd: typeof first, release: string, version: string) =>
      by === "chart"
        ? w.ship(crd(w), { release, version, flags: ["--chart=widgets"] })
        : w.ship(crd(w, bundle(`v${version}`)), { release });
    await ship(first, "b", "1.9.0");
    const [kept] = (await ship(second, "a", "1.10.0")).found("field-in-use");
    expect(kept).toMatchObject({ path: "spec.old", message: expect.stringContaining(`${w.namespace}/b`) });
    expect(await w.fields()).toEqual(["colour", "old", "size"]);
    expect((await ship(first, "b", "1.9.0")).found("newer-installed")).toHaveLength(1);
    expect(await w.fields()).toContain("colour");
    if (by === "annotation") expect((await w.live()).metadata.annotations).toMatchObject(bundle("v1.10.0").annotations);
    await ship(second, "b", "1.10.0");
    expect(await w.fields()).toEqual(["colour", "size"]);
  });
}

scenario("owners that can't be ordered only add, and then leave each other in peace", async (w) => {
  await w.ship(first(w), { release: "a" });
  expect((await w.ship(second(w), { release: "b" })).found("shared-crd")).toHaveLength(1);
  expect(await w.fields()).toEqual(["colour", "old", "size"]);
  expect((await w.ship(first(w), { release: "a" })).writes).toEqual([]);
  expect((await w.ship(second(w), { release: "b" })).writes).toEqual([]);
  await w.ship(second(w), { release: "a" });
  expect(await w.fields()).toEqual(["colour", "size"]);
  for (const release of ["b", "a"]) expect((await w.ship(second(w), { release })).writes).toEqual([]);
});

scenario("a CRD that crdlift never recorded counts as older, unless its annotation says otherwise", async (w) => {
  await w.install(second(w, bundle("v2.0.0")));
  expect((await w.ship(w.crd({ metadata: bundle("v1.0.0") }))).found("newer-installed")).toHaveLength(1);
  expect(await w.fields()).toEqual(["colour", "size"]);
  await w.ship(w.crd({ metadata: bundle("v3.0.0") }));
  expect(await w.fields()).toEqual(["size"]);
});

scenario("an owner whose namespace has gone blocks nothing", async (w) => {
  const elsewhere = (await fresh()).namespace;
  await w.ship(second(w), { release: "a", version: "2.0.0", flags: [`--namespace=${elsewhere}`] });
  await w.api.request({ method: "DELETE", path: `/api/v1/namespaces/${elsewhere}` });
  expect((await w.ship(first(w), { version: "1.0.0" })).findings).toEqual([]);
  expect([await w.fields(), await owners(w)]).toEqual([["old", "size"], ["main"]]);
});

scenario("a shared CRD is pruned only by its last owner", async (w) => {
  const gadgets = w.crd({ plural: "gadgets" });
  for (const release of ["a", "b"]) await w.ship([w.crd(), gadgets], { release });
  expect((await w.ship(gadgets, { release: "a" })).findings).toMatchObject([
    { code: "crd-in-use", message: expect.stringContaining("/b") },
  ]);
  expect(await owners(w)).toEqual(["b"]);
  await w.ship(gadgets, { release: "b" });
  expect(await w.live()).toBeUndefined();
});

scenario(
  "a rollback meets a newer stored version: objects go back to the old one, and nothing is lost or pruned",
  async (w) => {
    const old = w.crd({ versions: ["v1alpha1"] });
    await w.ship(old, { version: "1.0" });
    await w.ship([w.crd({ versions: ["v1beta1"], spec: object({ colour: text }) }), w.crd({ plural: "gadgets" })], {
      version: "1.1",
    });
    await w.put("x", { colour: "red" }, { version: "v1beta1" });
    await w.ship(old, { version: "1.0" });
    await w.patch("x", { spec: { size: 1 } }, { version: "v1alpha1" });
    expect([await w.storedIn(), (await w.get("x", "v1alpha1")).spec]).toEqual([
      ["v1alpha1"],
      { colour: "red", size: 1 },
    ]);
    expect((await w.ship(old, { version: "1.0" })).writes).toEqual([]);
    expect(await w.live("gadgets")).toBeDefined();
  },
);
