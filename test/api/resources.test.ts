import { expect } from "@jest/globals";
import { integer, listOf, object, text, useWidgets, type Widgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const both = object({ size: integer, colour: text });
const annotated = (w: Widgets, annotations: object) => w.manifest("a", { size: 1 }, { metadata: { annotations } });

scenario(
  "a carried resource is applied in post, loses what leaves its template, and is deleted when it leaves",
  async (w) => {
    const crd = w.crd({ spec: both });
    const resources = [w.manifest("a", { size: 1, colour: "red" }, { metadata: { namespace: undefined } })];
    await w.ship(crd, { resources, phase: "pre" });
    expect(await w.get("a")).toBeUndefined();
    await w.ship(crd, { resources, phase: "post" });
    const { uid } = (await w.get("a")).metadata;
    expect((await w.ship(crd, { resources })).writes).toEqual([]);

    await w.patch("a", { spec: { size: 9 } });
    await w.ship(crd, { resources });
    expect((await w.get("a")).spec.size).toBe(1);
    await w.ship(w.crd(), { resources: [w.manifest("a", { size: 2 })] });
    expect([(await w.get("a")).spec, (await w.get("a")).metadata.uid, await w.fields()]).toEqual([
      { size: 2 },
      uid,
      ["size"],
    ]);

    await w.ship(w.crd());
    expect(await w.get("a")).toBeDefined();
    await w.ship(w.crd(), { resources: [] });
    expect(await w.get("a")).toBeUndefined();
    expect((await w.ship(w.crd(), { resources: [] })).writes).toEqual([]);
    await w.run(["restore", "--yes"]);
    expect((await w.get("a")).spec).toEqual({ size: 2 });
  },
);

scenario("a template may render a null, and may empty an object, a map or a keyed list", async (w) => {
  const keyed = { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] };
  const spec = object({
    settings: both,
    labels: { type: "object", additionalProperties: text },
    ports: listOf(object({ name: text }, { required: ["name"] }), keyed),
    maybe: { type: "string", nullable: true },
  });
  const ship = async (content: object) => {
    const resources = [w.manifest("a", content)];
    await w.ship(w.crd({ spec }), { resources });
    expect((await w.ship(w.crd({ spec }), { resources })).writes).toEqual([]);
    return (await w.get("a")).spec;
  };
  const full = { settings: { size: 1 }, labels: { a: "b" }, ports: [{ name: "web" }] };
  expect(await ship({ ...full, settings: { size: 1, colour: null }, maybe: null })).toEqual({ ...full, maybe: null });
  const { ports = [], ...rest } = await ship({ settings: {}, labels: {}, ports: [] });
  expect([ports, rest]).toEqual([[], { settings: {}, labels: {} }]);
  expect(await ship({})).toEqual({});
});

scenario("a rejected Secret is not quoted", async (w) => {
  const resources = [{ apiVersion: "v1", kind: "Secret", metadata: { name: "a" }, stringData: { password: 20260301 } }];
  const { findings, stderr } = await w.ship(w.crd(), { resources, exits: null });
  expect(findings).toMatchObject([{ code: "resource-rejected" }]);
  expect(JSON.stringify([findings, stderr])).not.toContain("20260301");
});

scenario("an invalid manifest, an unknown field and an unknown kind are refused in pre", async (w) => {
  const resources = [
    w.manifest("a", { size: "big" }),
    w.manifest("b", { sise: 1 }),
    w.manifest("c", {}, { kind: "Wodget" }),
  ];
  const { findings, writes } = await w.ship(w.crd(), { resources, phase: "pre", exits: 1 });
  expect([findings.map(({ code, path }) => path ?? code), writes]).toEqual([
    ["spec.size", "spec.sise", "resource-unknown"],
    [],
  ]);
});

scenario("an object that the release replaces with a valid manifest only warns", async (w) => {
  await w.ship(w.crd(), { resources: [w.manifest("a", { size: 500 })] });
  const next = w.crd({ spec: object({ size: { type: "integer", maximum: 100 } }) });
  const { findings } = await w.ship(next, { resources: [w.manifest("a", { size: 50 })] });
  expect(findings).toMatchObject([{ code: "object-invalid", severity: "warning" }]);
  expect((await w.schema()).properties.size.maximum).toBe(100);
});

scenario("a migrated field that leaves the template leaves the object", async (w) => {
  await w.ship(w.crd({ spec: both }), { resources: [w.manifest("a", { size: 1, colour: "red" })] });
  const shipment = {
    resources: [w.manifest("a", { colour: "red" })],
    steps: [{ move: { from: "spec.size", to: "spec.count" } }],
  };
  for (const phase of ["pre", "post"] as const)
    await w.ship(w.crd({ spec: object({ count: integer, colour: text }) }), { ...shipment, phase });
  expect((await w.get("a")).spec).toEqual({ colour: "red" });
});

scenario("a hand-over from Argo CD keeps the UID and others' fields, and drops what left the template", async (w) => {
  const tracked = {
    annotations: {
      "argocd.argoproj.io/tracking-id": "main:g/k:n/a",
      "argocd.argoproj.io/sync-options": "Validate=false",
    },
  };
  const crd = w.crd({ spec: both });
  await w.install({ ...crd, metadata: { ...crd.metadata, ...tracked } }, "argocd-controller");
  const { metadata } = await w.put(
    "a",
    { size: 1, colour: "red" },
    { manager: "argocd-controller", metadata: tracked },
  );
  await w.patch("a", { metadata: { labels: { theirs: "yes" } } });
  const resources = [w.manifest("a", { size: 2 })];
  await w.ship(crd, { resources, phase: "pre" });
  for (const item of [await w.get("a"), await w.live()]) {
    expect(item.metadata.annotations).toMatchObject({
      "argocd.argoproj.io/sync-options": "Validate=false,Prune=false",
      "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
      "helm.sh/resource-policy": "keep",
    });
    expect(item.metadata.annotations).not.toHaveProperty(["argocd.argoproj.io/tracking-id"]);
  }
  await w.ship(crd, { resources, phase: "post" });
  const item = await w.get("a");
  expect([item.spec, item.metadata.uid, item.metadata.labels]).toEqual([{ size: 2 }, metadata.uid, { theirs: "yes" }]);
  expect((await w.ship(crd, { resources })).writes).toEqual([]);

  await w.put("a", { size: 2 }, { manager: "argocd-controller", metadata: tracked });
  expect((await w.ship(crd, { resources: [] })).actions).toContain("hand-back");
  expect((await w.get("a")).metadata.annotations).toEqual(tracked.annotations);
});

scenario("another release's resource is not taken, and one that asks to be kept is not deleted", async (w) => {
  const resources = [annotated(w, { "helm.sh/resource-policy": "keep" })];
  await w.ship(w.crd(), { resources });
  expect((await w.ship(w.crd(), { resources, release: "other", exits: 1 })).findings).toMatchObject([
    { code: "resource-owned" },
  ]);
  await w.run(["uninstall"]);
  expect(await w.get("a")).toBeDefined();
});

scenario("a resource can be applied in pre, of any kind, and waited for", async (w) => {
  const conditions = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const crd = w.crd({ status: conditions });
  const settings = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" }, data: { a: "b" } };
  const resources = [annotated(w, { "crdlift.dev/phase": "pre", "crdlift.dev/wait": "Ready" }), settings];
  let polls = 0;
  const intercept = async ({ method, url }) => {
    if (method !== "GET" || !url.endsWith("/widgets/a") || !(await w.get("a"))) return;
    const observedGeneration = ++polls < 4 ? 0 : 1;
    await w.patch("a/status", { status: { conditions: [{ type: "Ready", status: "True", observedGeneration }] } });
  };
  await w.ship(crd, { resources, phase: "pre", intercept });
  expect(polls).toBe(4);
  await w.ship(crd, { resources, phase: "post" });
  expect((await w.api.get(`/api/v1/namespaces/${w.namespace}/configmaps/settings`))?.data).toEqual({ a: "b" });
  expect((await w.ship(crd, { resources })).writes).toEqual([]);
});

scenario("a CRD and its carried resource leave a release together", async (w) => {
  const gadgets = w.crd({ plural: "gadgets" });
  await w.ship([w.crd(), gadgets], { resources: [w.manifest("a", {})] });
  await w.ship(gadgets, { resources: [] });
  expect(await w.live()).toBeUndefined();
});

for (const flags of [[], ["--delete-crds"]]) {
  scenario(
    `uninstall ${flags.join("")} deletes carried resources, and keeps and names a user's object and its CRD`,
    async (w) => {
      const crds = ["widgets", "gadgets", "gizmos"].map((plural) => w.crd({ plural }));
      await w.ship(crds, { resources: [w.manifest("carried", {}), w.manifest("carried", {}, { kind: "Gadget" })] });
      await w.ship(crds[2], { release: "other" });
      await w.put("by-hand", { size: 1 });
      const outcome = await w.run(["uninstall", ...flags]);
      expect((await w.stored()).map(({ metadata }) => metadata.name)).toEqual(["by-hand"]);
      expect(outcome.found("crd-in-use").map(({ crd }) => crd)).toEqual([`gizmos.${w.group}`, w.name]);
      expect(outcome.found("crd-in-use")[1]?.message).toContain("by-hand");
      expect([!!(await w.live("gadgets")), !!(await w.live("gizmos"))]).toEqual([flags.length === 0, true]);
      expect((await w.run(["uninstall", ...flags])).writes).toEqual([]);
    },
  );
}

scenario("a finalizer with no controller is named after a bounded wait, and the CRD is not Terminating", async (w) => {
  await w.ship(w.crd(), { resources: [w.manifest("a", {})] });
  await w.patch("a", { metadata: { finalizers: ["example.com/cleanup"] } });
  const outcome = await w.run(["uninstall", "--delete-crds", "--timeout=16s"]);
  expect(outcome.found("finalizer-pending")).toMatchObject([
    { object: `Widget ${w.namespace}/a`, message: expect.stringContaining("example.com/cleanup") },
  ]);
  expect([(await w.live()).metadata.deletionTimestamp, (await w.get("a")).metadata.finalizers]).toEqual([
    undefined,
    ["example.com/cleanup"],
  ]);

  await w.patch("a", { metadata: { finalizers: null } });
  await w.run(["uninstall", "--delete-crds"]);
  expect(await w.live()).toBeUndefined();
});
