import { expect } from "@jest/globals";
import { gte } from "semver";
import { KUBERNETES } from "../../scripts/src/lab/tools.js";
import { having, inPhases, typedUpdate } from "../support/moves.js";
import { integer, listOf, object, text, useWidgets, type Widgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const move = (from: string, to: string) => ({ move: { from, to } });
const tenant = { annotations: { "argocd.argoproj.io/tracking-id": "tenant:g/Widget:ns/a" } };
const specOf = async (w: Widgets, version?: string) => (await w.get("a", version)).spec;

scenario("a name that comes back is left alone, and no old default or map runs again", async (w) => {
  await w.ship(having(w, "a", "b", "mode"), { version: "1" });
  await w.put("a", { a: "old", b: "moved", mode: "Fast" });
  const steps = [
    { drop: { path: "spec.a" } },
    move("spec.b", "spec.c"),
    { map: { path: "spec.mode", values: { Fast: "Quick" } } },
    { default: { path: "spec.tier", value: "standard" } },
  ];
  await w.ship(having(w, "c", "mode", "tier"), { steps, version: "2" });
  expect(await specOf(w)).toEqual({ c: "moved", mode: "Quick", tier: "standard" });
  await w.ship(having(w, "a", "b", "c", "mode", "tier"), { steps, version: "3" });
  await w.patch("a", { spec: { a: "new", b: "new", mode: "Fast", tier: null } });
  await inPhases(w, having(w, "a", "b", "c", "mode", "tier", "more"), { steps, version: "4" });
  expect(await specOf(w)).toEqual({ a: "new", b: "new", c: "moved", mode: "Fast" });
});

scenario("a first install finishes every migration", async (w) => {
  const steps = [{ drop: { path: "spec.a" } }];
  await w.ship(having(w, "a"), { steps });
  await w.put("a", { a: "x" });
  await w.ship(having(w, "a", "b"), { steps });
  expect(await specOf(w)).toEqual({ a: "x" });
});

scenario("with no record, a drop of a field that the release still has is refused, unless allowed", async (w) => {
  await w.install(having(w, "a"));
  await w.put("a", { a: "x" });
  const steps = [{ drop: { path: "spec.a" } }];
  expect(await w.ship(having(w, "a", "b"), { steps, exits: 1 })).toMatchObject({
    writes: [],
    findings: [{ code: "migration-ambiguous", object: `${w.namespace}/a`, path: "spec.a" }],
  });
  await w.ship(having(w, "a", "b"), { steps, flags: ["--allow=migration-ambiguous"] });
  expect(await specOf(w)).toEqual({});
});

scenario("when both operators write status between the phases, the new one's value stands", async (w) => {
  await w.ship(w.crd({ status: object({ a: text }) }));
  await w.put("a", {});
  await w.patch("a/status", { status: { a: "first" } });
  const [next, steps] = [w.crd({ status: object({ b: text }) }), [move("status.a", "status.b")]];
  await w.ship(next, { steps, phase: "pre" });
  await w.patch("a/status", { status: { a: "old operator" } });
  await w.patch("a/status", { status: { b: "new operator" } });
  expect((await w.ship(next, { steps, phase: "post" })).findings).toEqual([]);
  expect((await w.get("a")).status).toEqual({ b: "new operator" });
});

scenario("an edit to a list item is kept after the list has shifted", async (w) => {
  const shape = (field: string) => w.crd({ spec: object({ r: listOf(object({ name: text, [field]: text })) }) });
  await w.ship(shape("open"));
  await w.put("a", {
    r: [
      { name: "x", open: "1" },
      { name: "y", open: "2" },
    ],
  });
  const steps = [move("spec.r[*].open", "spec.r[*].enabled")];
  await w.ship(shape("enabled"), { steps, phase: "pre" });
  await w.patch("a", { spec: { r: [{ ...(await specOf(w)).r[1], open: "1" }] } });
  await w.ship(shape("enabled"), { steps, phase: "post" });
  expect(await specOf(w)).toEqual({ r: [{ name: "y", enabled: "1" }] });
});

scenario("after a list's key is renamed, an item goes when its owner applies the list without it", async (w) => {
  const keyed = (key: string) => ({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key] });
  const shape = (key: string) =>
    w.crd({ spec: object({ r: listOf(object({ [key]: text }, { required: [key] }), keyed(key)) }) });
  await w.ship(shape("name"));
  await w.put("a", { r: [{ name: "x" }, { name: "y" }] });
  await w.put("a", { r: [{ name: "z" }] }, { manager: "other" });
  const steps = [move("spec.r[*].name", "spec.r[*].id")];
  await inPhases(w, shape("id"), { steps });
  const applied = await w.put("a", { r: [{ id: "x" }] }, { force: false });
  expect([applied.spec.r, applied.metadata.annotations]).toEqual([[{ id: "x" }, { id: "z" }], undefined]);
  expect((await w.ship(shape("id"), { steps })).writes).toEqual([]);
});

scenario("a release in between, after an upgrade that stopped and went back, reads the edits", async (w) => {
  await w.ship(having(w, "a"), { version: "1" });
  await w.put("a", { a: "first" });
  const migrations = [[move("spec.a", "spec.b")], [move("spec.b", "spec.c")]];
  await w.ship(having(w, "c"), { migrations, version: "3", phase: "pre" });
  await inPhases(w, having(w, "a"), { version: "1", flags: ["--rollback"] });
  await w.patch("a", { spec: { a: "edited" } });
  await inPhases(w, having(w, "b"), { migrations: migrations.slice(0, 1), version: "2" });
  expect((await specOf(w)).b).toBe("edited");
  await inPhases(w, having(w, "c"), { migrations, version: "3" });
  expect(await specOf(w)).toEqual({ c: "edited" });
});

scenario("a field that is removed after a rollback stays removed", async (w) => {
  const steps = [move("spec.a", "spec.b")];
  await w.ship(having(w, "a"), { version: "1" });
  await w.put("a", { a: "x" });
  await w.ship(having(w, "b"), { steps, version: "2" });
  await w.ship(having(w, "a"), { version: "1" });
  await w.patch("a", { spec: { a: null } });
  await w.ship(having(w, "b"), { steps, version: "2" });
  expect(await specOf(w)).toEqual({});
});

scenario("a field removed from one shape while an old version stays served is named, or rejected", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"], spec: object({ a: text }) }));
  await w.put("theirs", {}, { version: "v1beta1", manager: "argocd-controller", metadata: tenant });
  await w.put("a", { a: "x" }, { version: "v1beta1" });
  const steps = [move("spec.a", "spec.b")];
  await w.ship(having(w, "b"), { steps });
  const removal = w.patch("a", { spec: { b: null } });
  if (gte(KUBERNETES, "1.30.0")) {
    await removal;
    expect((await w.ship(having(w, "b"), { steps })).found("removal-ignored")).toMatchObject([{ path: "spec.b" }]);
  } else await expect(removal).rejects.toThrow("spec.a has moved to spec.b, and is no longer read. Remove both");
  await w.patch("a", { spec: { a: null, b: null } });
  await w.ship(having(w, "b"), { steps });
  expect(await specOf(w)).toEqual({});
});

scenario("a field that only the new parent has outlasts a rollback, and an edit to the old parent", async (w) => {
  const [old, next] = [{ tls: object({ ca: text }) }, { trust: object({ ca: text, extra: text }) }].map((fields) =>
    w.crd({ spec: object(fields) }),
  );
  const steps = [move("spec.tls", "spec.trust")];
  await w.ship(next, { steps, version: "2" });
  await w.put("a", { trust: { ca: "x", extra: "kept" } });
  await w.ship(old, { version: "1" });
  await w.patch("a", { spec: { tls: { ca: "edited" } } });
  await w.ship(next, { steps, version: "2" });
  expect(await specOf(w)).toEqual({ trust: { ca: "edited", extra: "kept" } });
});

for (const isFirstInstall of [false, true]) {
  scenario(
    `nothing is lost through either of two shipped versions, ${isFirstInstall ? "installed" : "upgraded to"}`,
    async (w) => {
      const both = w.crd({ versions: ["v1beta1", "v1beta2"], spec: object({ count: integer }) });
      both.spec.versions[0].schema.openAPIV3Schema.properties.spec = object({ size: integer });
      const steps = [move("spec.size", "spec.count")];
      await (isFirstInstall ? w.ship(both, { steps }) : w.ship(w.crd({ versions: ["v1beta1"] })));
      await w.put("a", isFirstInstall ? { size: 1, count: 1 } : { size: 1 }, { version: "v1beta1" });
      expect((await inPhases(w, both, { steps })).found("schemas-merged")).toHaveLength(1);
      for (const version of ["v1beta1", "v1beta2"]) {
        const patched = await w.patch("a", { metadata: { labels: { through: version } } }, { version });
        expect(patched.spec).toEqual({ size: 1, count: 1 });
      }
      expect((await w.ship(both, { steps })).writes).toEqual([]);
      await expect(w.patch("a", { spec: { size: 2 } }, { version: "v1beta1" })).rejects.toThrow(/crdlift convert/);
      await w.patch("a", { spec: { count: 2 } }, { version: "v1beta2" });
      await w.ship(both, { steps });
      expect((await specOf(w, "v1beta2")).count).toBe(2);
    },
  );
}

scenario("both shapes stay while an older owner lives, and go with its upgrade's post", async (w) => {
  const chart = { flags: ["--chart=widgets"] };
  for (const release of ["main", "other"]) await w.ship(having(w, "a"), { ...chart, release, version: "1" });
  await w.put("a", { a: "x" });
  const newer = { ...chart, steps: [move("spec.a", "spec.b")], version: "2" };
  const [finding] = (await inPhases(w, having(w, "b"), newer)).found("field-in-use");
  expect([finding.message, await specOf(w)]).toEqual([expect.stringContaining("/other"), { a: "x", b: "x" }]);
  await w.ship(having(w, "b"), { ...newer, release: "other", phase: "pre" });
  await w.ship(having(w, "b"), newer);
  expect(await specOf(w)).toEqual({ a: "x", b: "x" });
  await w.ship(having(w, "b"), { ...newer, release: "other", phase: "post" });
  expect([await specOf(w), await w.fields()]).toEqual([{ b: "x" }, ["b"]]);
});

scenario("a default goes on while an older owner lives, and a second sync writes nothing", async (w) => {
  const chart = { flags: ["--chart=widgets"] };
  for (const release of ["main", "other"]) await w.ship(having(w, "a"), { ...chart, release, version: "1" });
  await w.put("a", { a: "x" });
  const crd = having(w, "a", "b");
  const newer = { ...chart, steps: [{ default: { path: "spec.b", value: "y" } }], version: "2" };
  await inPhases(w, crd, newer);
  for (const phase of ["pre", "post"] as const) expect((await w.ship(crd, { ...newer, phase })).writes).toEqual([]);
  const { findings } = await w.run(["status", "--release=main", `--namespace=${w.namespace}`]);
  expect(findings).toMatchObject([{ code: "crd-kept", message: expect.stringContaining("migrations go on") }]);

  await w.put("late", { a: "x" });
  await inPhases(w, crd, { ...newer, release: "other" });
  for (const name of ["a", "late"]) expect((await w.get(name)).spec).toEqual({ a: "x", b: "y" });
  expect((await w.live()).metadata.labels).toBeUndefined();
  expect((await w.ship(crd, newer)).writes).toEqual([]);
});

scenario("a dropped value comes back from the backup after an edit and a second sync", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"], spec: object({ a: text, legacy: text }) }));
  await w.put("theirs", {}, { version: "v1beta1", manager: "argocd-controller", metadata: tenant });
  await w.put("a", { a: "x", legacy: "precious" }, { version: "v1beta1" });
  const steps = [move("spec.a", "spec.b"), { drop: { path: "spec.legacy" } }];
  await inPhases(w, having(w, "b"), { steps });
  await w.patch("a", { spec: { a: "edited", b: "edited" } });
  await inPhases(w, having(w, "b"), { steps });
  expect(await specOf(w)).toEqual({ a: "edited", b: "edited" });
  await w.run(["restore", "--yes"]);
  expect(await specOf(w)).toMatchObject({ a: "edited", legacy: "precious" });
});

scenario(
  "a rollback past a field's arrival undoes its change of type, and the releases after it read it again",
  async (w) => {
    const [plain, wrapped] = [integer, object({ number: integer })].map((port) =>
      w.crd({ spec: object({ a: text, port }) }),
    );
    const steps = [move("spec.port", "spec.port.number")];
    await w.ship(plain, { version: "2" });
    await w.put("a", { port: 80 });
    await inPhases(w, wrapped, { steps, version: "3" });
    await inPhases(w, having(w, "a"), { version: "1", flags: ["--rollback"] });
    await inPhases(w, plain, { version: "2" });
    expect(await specOf(w)).toEqual({ port: 80 });
    await inPhases(w, wrapped, { steps, version: "3" });
    expect(await specOf(w)).toEqual({ port: { number: 80 } });
  },
);

scenario("an edit that turns a set's condition conflicts with a value that its target has got meanwhile", async (w) => {
  await w.ship(having(w, "a"));
  await w.put("a", { a: "off" });
  const steps = [
    { set: { path: "spec.b", value: "object.spec.a" }, when: "object.spec.a != 'off'" },
    { drop: { path: "spec.a" } },
  ];
  await w.ship(having(w, "b"), { steps, phase: "pre" });
  await w.patch("a", { spec: { b: "new client" } });
  await w.patch("a", { spec: { a: "old client" } });
  const outcome = await w.ship(having(w, "b"), { steps, phase: "post", exits: null });
  expect(outcome.found("migration-conflict")).toHaveLength(1);
  expect(await specOf(w)).toEqual({ a: "old client", b: "new client" });
});

scenario("a field that is derived from a moved one doesn't let a typed update erase that", async (w) => {
  await w.ship(having(w, "a"));
  await w.put("a", { a: "x" });
  const steps = [{ set: { path: "spec.title", value: "object.spec.?a.optMap(a, a + '!')" } }, move("spec.a", "spec.b")];
  await w.ship(having(w, "b", "title"), { steps, phase: "pre" });
  await typedUpdate(w, ["a"], {}, "a");
  await expect(typedUpdate(w, ["b", "title"], { title: "edited" }, "a")).rejects.toThrow(/spec.a would be lost/);
  await w.ship(having(w, "b", "title"), { steps, phase: "post" });
  expect(await specOf(w)).toEqual({ b: "x", title: "x!" });
});
