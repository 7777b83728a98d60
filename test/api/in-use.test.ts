import { expect } from "@jest/globals";
import { crdPath } from "../../hooks/src/cluster/paths.js";
import { integer, listOf, object, text, useWidgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const tenant = { annotations: { "argocd.argoproj.io/tracking-id": "tenant:g/Widget:ns/a" } };

scenario("a removed field stays while an object still sets it, and goes with a later run", async (w) => {
  await w.ship(w.crd({ spec: object({ size: integer, a: text, unused: text }) }));
  await w.put("one", { a: "x" });
  const next = w.crd({ spec: object({ size: integer, b: text }) });
  const [finding] = (await w.ship(next)).found("field-in-use");
  expect(finding).toMatchObject({ severity: "warning", path: "spec.a", object: `${w.namespace}/one` });
  expect(await w.fields()).toEqual(["a", "b", "size"]);
  expect(await w.ship(next)).toMatchObject({ writes: [], findings: [{ code: "field-in-use" }] });
  await w.put("one", { size: 1 });
  expect((await w.ship(next)).findings).toEqual([]);
  expect(await w.fields()).toEqual(["b", "size"]);
});

scenario("pre only adds, and a field that comes into use before post stays", async (w) => {
  await w.ship(w.crd({ spec: object({ a: text, size: integer }, { required: ["size"] }) }));
  const next = w.crd({ spec: object({ b: text }) });
  await w.ship(next, { phase: "pre" });
  await w.put("old", { a: "x", size: 1 });
  await w.put("new", { b: "y" });
  await w.ship(next, { phase: "post" });
  expect((await w.get("old")).spec).toEqual({ a: "x", size: 1 });
});

scenario("the old default is not a use, unless another release's deployer sends it", async (w) => {
  const defaulted = { type: "string", default: "x" };
  await w.ship(w.crd({ spec: object({ size: integer, a: defaulted, b: defaulted }) }));
  await w.put("mine", { a: "x" });
  await w.put("theirs", { b: "x" }, { manager: "argocd-controller", metadata: tenant });
  const outcome = await w.ship(w.crd());
  expect(await w.fields()).toEqual(["b", "size"]);
  expect(outcome.found("field-in-use")).toMatchObject([
    { path: "spec.b", message: expect.stringContaining("Application tenant") },
  ]);
});

scenario("fields in lists, maps, status and once-open objects are kept, in every version", async (w) => {
  const item = (fields: object) => object({ name: text, ...fields });
  const shape = (fields: object, open: boolean) => ({
    versions: ["v1beta1", "v1"],
    spec: object({
      list: listOf(item(fields)),
      map: { type: "object", additionalProperties: item(fields) },
      open: open ? { type: "object", "x-kubernetes-preserve-unknown-fields": true } : object({ name: text }),
    }),
    status: item(fields),
  });
  await w.ship(w.crd(shape({ old: text, unused: text }, true)));
  const spec = { list: [{ name: "a" }, { old: "1" }], map: { key: { old: "2" } }, open: { any: { thing: 3 } } };
  await w.put("a", spec);
  await w.patch("a/status", { status: { old: "4" } });
  const outcome = await w.ship(w.crd(shape({}, false)));
  expect(
    outcome
      .found("field-in-use")
      .map(({ path }) => path)
      .sort(),
  ).toEqual(["spec.list[*].old", "spec.map[*].old", "spec.open.any", "status.old"]);
  await w.patch("a", { metadata: { labels: { touched: "yes" } } }, { version: "v1beta1" });
  expect(await w.get("a")).toMatchObject({ spec, status: { old: "4" } });
  expect(JSON.stringify((await w.live()).spec)).not.toContain("unused");
});

scenario(
  "a version that a tenant's Argo CD writes through stays served, and a patch through it loses nothing",
  async (w) => {
    await w.ship(w.crd({ versions: ["v1beta1"], spec: object({ size: integer }) }));
    await w.put("a", { size: 1 }, { version: "v1beta1", manager: "argocd-controller", metadata: tenant });
    const next = w.crd({ spec: object({ count: integer, colour: text }) });
    const steps = [{ move: { from: "spec.size", to: "spec.count" } }];
    const outcome = await w.ship(next, { steps });
    expect(outcome.found("version-in-use")).toMatchObject([{ message: expect.stringContaining("tenant") }]);
    expect([await w.served(), await w.storedIn()]).toEqual([["v1", "v1beta1"], ["v1"]]);
    await w.patch("a", { spec: { colour: "red" } });
    await w.patch("a", { metadata: { labels: { a: "b" } } }, { version: "v1beta1" });
    const item = await w.get("a");
    expect(item.spec).toEqual({ size: 1, count: 1, colour: "red" });
    expect(item.metadata.managedFields.find(({ manager }) => manager === "argocd-controller").apiVersion).toBe(
      `${w.group}/v1beta1`,
    );
    expect((await w.ship(next, { steps })).writes).toEqual([]);

    await w.put("a", { count: 2 }, { manager: "argocd-controller", metadata: tenant });
    await w.ship(next, { steps });
    expect([await w.served(), await w.fields()]).toEqual([["v1"], ["colour", "count"]]);
    expect((await w.get("a")).spec).toEqual({ count: 2, colour: "red" });
  },
);

scenario(
  "the last-applied annotation says which version a deployer sends, and served: false counts as dropping",
  async (w) => {
    await w.ship(w.crd({ versions: ["v1alpha1", "v1beta1", "v1"] }));
    const lastApplied = JSON.stringify(w.manifest("a", {}, { version: "v1beta1" }));
    const annotations = { ...tenant.annotations, "kubectl.kubernetes.io/last-applied-configuration": lastApplied };
    await w.put("a", {}, { version: "v1alpha1", manager: "argocd-controller", metadata: { annotations } });
    const next = w.crd({ versions: ["v1alpha1", "v1beta1", "v1"] });
    next.spec.versions[0].served = next.spec.versions[1].served = false;
    const outcome = await w.ship(next);
    expect(await w.served()).toEqual(["v1", "v1beta1"]);
    expect(outcome.found("version-unserved")).toMatchObject([{ message: expect.stringContaining("v1alpha1") }]);
  },
);

scenario(
  "a CRD that left the release goes when it is empty, after a backup, and stays while it has objects",
  async (w) => {
    const [gadgets, gizmos] = [w.crd({ plural: "gadgets" }), w.crd({ plural: "gizmos" })];
    await w.ship([w.crd(), gadgets, gizmos]);
    await w.put("a", {});
    await w.ship(gizmos, { phase: "pre" });
    await w.ship(gizmos, { release: null });
    expect(await w.live("gadgets")).toBeDefined();
    const outcome = await w.ship(gizmos, { phase: "post" });
    expect(outcome.actions).toEqual(["wait-rollout", "backup", "prune"]);
    expect(outcome.findings).toMatchObject([{ code: "crd-in-use", crd: w.name, object: `${w.namespace}/a` }]);
    expect([await w.live("gadgets"), (await w.get("a")).kind]).toEqual([undefined, "Widget"]);
    await w.remove("a");
    await w.ship(gizmos);
    expect(await w.live()).toBeUndefined();
  },
);

scenario("a CRD that serves no version is not taken for empty", async (w) => {
  const gadgets = w.crd({ plural: "gadgets" });
  await w.ship([w.crd(), gadgets]);
  await w.put("a", {});
  await w.api.request({
    method: "PATCH",
    patch: "json",
    path: crdPath(w.name),
    body: [{ op: "replace", path: "/spec/versions/0/served", value: false }],
  });
  expect((await w.ship(gadgets)).findings).toMatchObject([{ code: "crd-in-use" }]);
  expect(await w.stored()).toHaveLength(1);
});

scenario("an object created just before the prune saves its CRD", async (w) => {
  const gadgets = w.crd({ plural: "gadgets" });
  await w.ship([w.crd(), gadgets]);
  const intercept = async ({ isWrite, url }) => void (isWrite && url.includes("/secrets") && (await w.put("late", {})));
  expect((await w.ship(gadgets, { intercept })).found("crd-in-use")).toHaveLength(1);
  expect(await w.get("late")).toBeDefined();
});

scenario("a stricter rule on status is refused with object, path and rule, and --allow passes it", async (w) => {
  await w.ship(w.crd({ status: object({ phase: text }) }));
  await w.put("a", {});
  const next = w.crd({ status: object({ phase: { type: "string", pattern: "^[A-Z]" } }) });
  expect((await w.ship(next, { command: "plan" })).findings).toEqual([]);
  await w.patch("a/status", { status: { phase: "" } });
  const finding = { code: "object-invalid", crd: w.name, object: `${w.namespace}/a`, path: "status.phase" };
  expect(await w.ship(next, { exits: 1 })).toMatchObject({
    writes: [],
    findings: [{ ...finding, severity: "error", message: expect.stringContaining("^[A-Z]") }],
  });
  await w.ship(next, { flags: [`--allow=object-invalid=gadgets.${w.group}`], exits: 1 });
  const allowed = await w.ship(next, { flags: [`--allow=object-invalid=${w.name}`] });
  expect(allowed.findings).toMatchObject([{ ...finding, severity: "warning" }]);
  expect((await w.get("a")).status).toEqual({ phase: "" });

  next.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.size.maximum = 5;
  expect((await w.ship(next)).findings).toMatchObject([{ ...finding, severity: "warning" }]);
});

scenario("objects are judged after defaulting, and by new CEL rules", async (w) => {
  await w.ship(w.crd());
  await w.put("big", { size: 500 });
  await w.put("small", { size: 5 });
  const spec = object(
    { size: integer, limit: { type: "integer", default: 100 } },
    { required: ["limit"], "x-kubernetes-validations": [{ rule: "self.size <= self.limit", message: "too big" }] },
  );
  const { findings } = await w.ship(w.crd({ spec }), { exits: 1 });
  expect(findings).toMatchObject([
    { code: "object-invalid", object: `${w.namespace}/big`, message: expect.stringContaining("too big") },
  ]);
});

scenario("a retyped field is refused, and even --allow destroys no value", async (w) => {
  await w.ship(w.crd({ spec: object({ target: object({ name: text }) }), versions: ["v1beta1"] }));
  await w.put("a", { target: { name: "x" } }, { version: "v1beta1" });
  const next = w.crd({ spec: object({ target: text }) });
  expect((await w.ship(next, { exits: 1 })).found("object-invalid")).toMatchObject([{ path: "spec.target" }]);
  await w.ship(next, { flags: ["--allow=object-invalid"] });
  expect((await w.get("a")).spec).toEqual({ target: { name: "x" } });
  expect((await w.ship(next, { flags: ["--allow=object-invalid"] })).writes).toEqual([]);
});

scenario("a default changes only in post, with a warning", async (w) => {
  const withDefault = (on: boolean) => w.crd({ spec: object({ on: { type: "boolean", default: on } }) });
  await w.ship(withDefault(false));
  expect((await w.ship(withDefault(true), { phase: "pre" })).findings).toMatchObject([
    { code: "default-changed", path: "spec.on" },
  ]);
  expect((await w.put("between", {})).spec).toEqual({ on: false });
  await w.ship(withDefault(true), { phase: "post" });
  expect((await w.put("after", {})).spec).toEqual({ on: true });
});
