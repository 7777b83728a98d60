import { expect } from "@jest/globals";
import { crdPath } from "../../hooks/src/cluster/paths.js";
import { having, inPhases, move, specOf } from "../support/moves.js";
import { integer, listOf, object, text, useWidgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const withSpecIn = (crd, version: string, spec: object) => {
  crd.spec.versions.find(({ name }) => name === version).schema.openAPIV3Schema.properties.spec = spec;
  return crd;
};

for (const [moment, at] of [
  ["is closed to it", 1],
  ["goes", 2],
] as const) {
  scenario(`a field that is first set just before it ${moment} is kept, or the write is rejected`, async (w) => {
    await w.ship(having(w, "a", "c"));
    await w.put("w", { c: "x" });
    await w.ship(having(w, "c"), { phase: "pre" });
    let [writes, answer] = [0, ""];
    const intercept = async ({ isWrite, url }) => {
      if (!isWrite || !url.includes("/customresourcedefinitions/") || ++writes !== at) return;
      answer = await w.patch("w", { spec: { a: "late" } }).then(() => "accepted", String);
    };
    await w.ship(having(w, "c"), { phase: "post", intercept });
    if (at === 1) expect([answer, await specOf(w)]).toEqual(["accepted", { a: "late", c: "x" }]);
    else expect([answer, await w.fields()]).toEqual([expect.stringContaining("an upgrade is removing"), ["c"]]);
    if (at === 1) await w.patch("w", { spec: { a: "still open" } });
  });
}

scenario("an empty CRD takes no object just before it is deleted", async (w) => {
  const gadgets = w.crd({ plural: "gadgets" });
  await w.ship([w.crd(), gadgets]);
  let answer = "";
  const intercept = async ({ isWrite, method, url }) => {
    if (isWrite && method === "DELETE" && url.includes(w.name))
      answer = await w.put("w", {}).then(() => "accepted", String);
  };
  await w.ship(gadgets, { intercept });
  expect([answer, await w.live()]).toEqual([expect.stringContaining("is being deleted"), undefined]);
});

scenario("a version that stays served leaves the new one its own rules and defaults", async (w) => {
  const spec = (more: object) => object({ size: { ...integer, ...more } });
  const metadata = {
    annotations: { "argocd.argoproj.io/tracking-id": `tenant:${w.group}/Widget:${w.namespace}/theirs` },
  };
  await w.ship(w.crd({ versions: ["v1alpha1"], spec: spec({ default: 1 }) }));
  await w.put("theirs", { size: 5 }, { version: "v1alpha1", manager: "argocd-controller", metadata });
  await inPhases(w, w.crd({ spec: spec({ default: 2, maximum: 100 }) }));
  expect(await w.served()).toEqual(["v1", "v1alpha1"]);
  await expect(w.put("big", { size: 900 })).rejects.toThrow(/less than or equal to 100/);
  expect([(await w.put("new", {})).spec, (await w.put("old", {}, { version: "v1alpha1" })).spec]).toEqual([
    { size: 2 },
    { size: 1 },
  ]);
});

scenario("a version that stays served gives up a default that the new type doesn't take", async (w) => {
  const spec = (value: string) => object({ policy: { ...text, enum: [value, "Other"], default: value } });
  const metadata = {
    annotations: { "argocd.argoproj.io/tracking-id": `tenant:${w.group}/Widget:${w.namespace}/theirs` },
  };
  await w.ship(w.crd({ versions: ["v1alpha1"], spec: spec("Old") }));
  await w.put("theirs", { policy: "Other" }, { version: "v1alpha1", manager: "argocd-controller", metadata });
  await inPhases(w, w.crd({ spec: spec("New") }), {
    steps: [{ map: { path: "spec.policy", values: { Old: "New" } } }],
  });
  expect([await w.served(), (await w.put("old", {}, { version: "v1alpha1" })).spec]).toEqual([
    ["v1", "v1alpha1"],
    { policy: "New" },
  ]);
});

for (const start of ["a first install", "an upgrade"]) {
  scenario(`a write through one version erases no field of another, after ${start}`, async (w) => {
    if (start === "an upgrade") await w.ship(having(w, "a"));
    await inPhases(
      w,
      withSpecIn(w.crd({ versions: ["v1", "v2"], spec: object({ a: text, b: text }) }), "v1", object({ a: text })),
    );
    await w.put("w", { a: "x", b: "y" }, { version: "v2" });
    await w.patch("w", { metadata: { labels: { seen: "yes" } } });
    expect(await specOf(w, "w", "v2")).toEqual({ a: "x", b: "y" });
  });
}

scenario("a default that changes flips no object that has the old one only on read", async (w) => {
  const policy = (value?: string) => w.crd({ spec: object({ policy: { ...text, default: value } }) });
  await w.ship(policy());
  await w.put("on-read", {});
  await w.ship(policy("Retain"));
  await w.put("stored", {});
  await inPhases(w, policy("Delete"));
  await w.put("new", {});
  const policies = await Promise.all(["on-read", "stored", "new"].map(async (name) => (await specOf(w, name)).policy));
  expect(policies).toEqual(["Retain", "Retain", "Delete"]);
});

scenario("a default that a free-form field gains is a finding", async (w) => {
  const config = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  await w.ship(w.crd({ spec: object({ config }) }));
  await w.put("w", { config: {} });
  const next = w.crd({
    spec: object({ config: { ...config, properties: { policy: { ...text, default: "Delete" } } } }),
  });
  expect((await w.ship(next)).found("default-changed")).toMatchObject([
    { path: "spec.config.policy", severity: "warning" },
  ]);
});

scenario("once an atomic list is a map, an item goes when its applier drops it", async (w) => {
  const list = (more: object) =>
    w.crd({ spec: object({ all: listOf(object({ name: text }, { required: ["name"] }), more) }) });
  await w.ship(list({}));
  await w.put("w", { all: [{ name: "x" }, { name: "y" }] });
  await inPhases(w, list({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] }));
  expect((await w.put("w", { all: [{ name: "x" }] }, { force: false })).spec).toEqual({ all: [{ name: "x" }] });
});

scenario("a CRD that the platform puts back is a refusal, and status sees it put back", async (w) => {
  const theirs = {
    ...having(w, "a"),
    metadata: { name: w.name, labels: { "addonmanager.kubernetes.io/mode": "Reconcile" } },
  };
  const steps = [move("a", "b")];
  await w.install(theirs, "kube-addon-manager");
  await w.put("w", { a: "x" });
  expect(await w.ship(having(w, "b"), { steps, exits: 1 })).toMatchObject({
    writes: [],
    findings: [{ code: "crd-reconciled" }],
  });
  await w.ship(having(w, "b"), { steps, flags: ["--allow=crd-reconciled"] });
  await w.api.apply(crdPath(w.name), theirs, { fieldManager: "kube-addon-manager", force: true });
  const { findings } = await w.run(["status"], null);
  expect(findings).toMatchObject([
    { code: "competing-writer", message: expect.stringContaining("kube-addon-manager") },
  ]);
});

scenario("a short name that is the CRD's own singular is a conflict", async (w) => {
  await w.ship(w.crd());
  const next = w.crd();
  next.spec.names.shortNames = ["widget"];
  expect(await w.ship(next, { exits: 1 })).toMatchObject({ writes: [], findings: [{ code: "name-conflict" }] });
});

scenario("between the phases, a manifest may send null for a field that gains a default", async (w) => {
  const named = (value?: string) => w.crd({ spec: object({ name: { ...text, default: value } }) });
  await w.ship(named());
  await w.put("w", { name: "x" });
  await w.ship(named("standard"), { phase: "pre" });
  await w.put("w", { name: null });
  await w.ship(named("standard"), { phase: "post" });
  expect(await specOf(w)).toEqual({ name: "standard" });
});

scenario("a version that the release still serves keeps a moved list and a dropped field, until it goes", async (w) => {
  const old = object({ checks: listOf(text), delay: { ...integer, default: 15 } });
  const next = object({ strategy: listOf(object({ name: text })) });
  const steps = [move("checks[*]", "strategy[*].name"), { drop: { path: "spec.delay" } }];
  await w.ship(w.crd({ versions: ["v1beta1"], spec: old }), { version: "1" });
  await w.put("w", { checks: ["a"], delay: 3 }, { version: "v1beta1" });
  await inPhases(w, withSpecIn(w.crd({ versions: ["v1beta1", "v1"], spec: next }), "v1beta1", old), {
    steps,
    version: "2",
  });
  expect(await specOf(w, "w", "v1beta1")).toEqual({ checks: ["a"], delay: 3, strategy: [{ name: "a" }] });
  await inPhases(w, w.crd({ spec: next }), { steps, version: "3" });
  expect(await specOf(w)).toEqual({ strategy: [{ name: "a" }] });
  expect((await w.live()).spec.versions).toEqual(w.crd({ spec: next }).spec.versions);
});
