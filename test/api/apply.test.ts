import { expect } from "@jest/globals";
import { crdPath } from "../../hooks/src/cluster/paths.js";
import { integer, listOf, object, text, useWidgets } from "../support/widgets.js";

const { lab, scenario } = useWidgets();
const certificate = (name: string) => Buffer.from(lab.admin[name === "ca" ? "ca" : "cert"]).toString("base64");
const webhook = (caBundle?: string) => ({
  conversion: {
    strategy: "Webhook",
    webhook: { conversionReviewVersions: ["v1"], clientConfig: { service: { namespace: "a", name: "b" }, caBundle } },
  },
});

scenario("a new CRD is stored as shipped and served, and a second run writes nothing", async (w) => {
  const spec = object(
    {
      mode: { type: "string", enum: ["a", "b"], default: "a" },
      port: { "x-kubernetes-int-or-string": true },
      big: { type: "integer", format: "int64", default: 9007199254740993n },
      tags: listOf(text, { "x-kubernetes-list-type": "set" }),
    },
    { "x-kubernetes-validations": [{ rule: "self.mode != 'c'" }] },
  );
  expect((await w.ship(w.crd({ spec }))).status).toBe("done");
  expect((await w.put("a", {})).spec).toEqual({ mode: "a", big: 9007199254740993n });
  expect(await w.schema()).toEqual(spec);
  expect(await w.ship(w.crd({ spec }))).toMatchObject({ status: "unchanged", steps: [], writes: [] });
});

scenario("plan shows the steps and writes nothing", async (w) => {
  await w.ship(w.crd({ versions: ["v1alpha1"] }));
  const plan = await w.ship(w.crd(), { command: "plan" });
  expect(plan).toMatchObject({ status: "planned", writes: [] });
  expect(plan.actions).toEqual([
    "bridge",
    "wait-rollout",
    "switch-storage",
    "settle",
    "rewrite",
    "trim-stored-versions",
    "finalize",
    "verify",
  ]);
});

scenario("a release that only adds is written once, in pre, with no backup", async (w) => {
  await w.ship(w.crd());
  const next = w.crd({ spec: object({ size: integer, colour: text }) });
  expect((await w.ship(next, { phase: "pre" })).actions).toEqual(["apply"]);
  expect((await w.put("a", { colour: "red" })).spec).toEqual({ colour: "red" });
  expect((await w.ship(next, { phase: "post" })).writes).toEqual([]);
  expect(await w.secrets()).toEqual([]);
});

scenario("a CRD that Helm made is taken over: what was dropped goes, and another's label stays", async (w) => {
  const old = w.crd({ spec: object({ size: integer, old: text }), versions: ["v1beta1", "v1"], more: webhook() });
  old.spec.names.shortNames = ["wd"];
  await w.install(old);
  await w.api.mergePatch(
    crdPath(w.name),
    { metadata: { labels: { team: "a" }, annotations: { note: "b" } } },
    { fieldManager: "other" },
  );
  await w.ship(w.crd());
  const live = await w.live();
  expect(live.spec).toMatchObject({ conversion: { strategy: "None" }, versions: [{ name: "v1" }] });
  expect([live.spec.names.shortNames, live.spec.conversion.webhook]).toEqual([undefined, undefined]);
  expect(await w.fields()).toEqual(["size"]);
  expect(live.metadata).toMatchObject({ labels: { team: "a" }, annotations: { note: "b" } });
});

scenario("a label that an earlier release shipped goes when it is dropped", async (w) => {
  await w.ship(w.crd({ metadata: { labels: { a: "1", b: "1" }, annotations: { c: "1" } } }));
  await w.ship(w.crd({ metadata: { labels: { b: "2" } } }));
  const { labels, annotations } = (await w.live()).metadata;
  expect([labels, Object.keys(annotations)]).toEqual([{ b: "2" }, ["crdlift.dev/record"]]);
});

for (const [what, placeholder] of [
  ["no caBundle", undefined],
  ["a newline as its caBundle", "Cg=="],
]) {
  scenario(`an injected caBundle outlasts a CRD with ${what}`, async (w) => {
    await w.ship(w.crd({ more: webhook(placeholder) }));
    await w.api.mergePatch(crdPath(w.name), { spec: webhook(certificate("ca")) }, { fieldManager: "injector" });
    expect((await w.ship(w.crd({ more: webhook(placeholder) }))).writes).toEqual([]);
    await w.ship(w.crd({ spec: object({ size: integer, more: text }), more: webhook(placeholder) }));
    expect((await w.live()).spec.conversion.webhook.clientConfig.caBundle).toBe(certificate("ca"));
    expect(await w.fields()).toEqual(["more", "size"]);
  });
}

scenario("a certificate that the chart makes itself replaces the live one", async (w) => {
  await w.ship(w.crd({ more: webhook(certificate("ca")) }));
  await w.ship(w.crd({ more: webhook(certificate("other")) }));
  expect((await w.live()).spec.conversion.webhook.clientConfig.caBundle).toBe(certificate("other"));
});

scenario("an unchanged CRD's objects are not read, yet another writer's change is noticed and undone", async (w) => {
  const crd = w.crd({ spec: object({ size: integer, colour: text }) });
  await w.ship(crd);
  expect((await w.ship(crd)).requests.filter(({ url }) => url.startsWith(`/apis/${w.group}`))).toEqual([]);
  await w.install(w.crd(), "argocd-controller");
  const [finding] = (await w.ship(crd)).found("competing-writer");
  expect(finding).toMatchObject({
    message: expect.stringContaining("argocd-controller"),
    remedy: expect.stringContaining("skipCrds"),
  });
  expect(await w.fields()).toEqual(["colour", "size"]);
});

scenario("a field in use that another writer removes between the phases is brought back", async (w) => {
  await w.ship(w.crd({ spec: object({ size: integer, old: text }), versions: ["v1beta1"] }));
  await w.put("a", { old: "precious" }, { version: "v1beta1" });
  const next = w.crd({ versions: ["v1beta1", "v1"] });
  await w.ship(next, { phase: "pre" });
  await w.install(next, "argocd-controller");
  expect((await w.ship(next, { phase: "post" })).found("competing-writer")).toHaveLength(1);
  expect(await w.stored()).toMatchObject([{ apiVersion: `${w.group}/v1`, spec: { old: "precious" } }]);
  expect((await w.get("a")).spec).toEqual({ old: "precious" });
});

scenario("one CRD that the server rejects stops them all", async (w) => {
  await w.ship(w.crd());
  const good = w.crd({ spec: object({ size: integer, colour: text }) });
  const bad = w.crd({ plural: "gadgets", spec: object({ size: { type: "integer", default: "many" } }) });
  const outcome = await w.ship([good, bad], { exits: 1 });
  expect(outcome).toMatchObject({
    status: "refused",
    writes: [],
    findings: [{ code: "crd-rejected", crd: `gadgets.${w.group}` }],
  });
});

scenario("a final CRD that the server would reject is refused in pre, though its bridge would pass", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  const spec = object({ size: integer }, { "x-kubernetes-validations": [{ rule: "self.missing > 1" }] });
  expect(await w.ship(w.crd({ spec }), { phase: "pre", exits: 1 })).toMatchObject({
    writes: [],
    findings: [{ code: "version-unserved" }, { code: "crd-rejected" }],
  });
});

scenario("a user who may not write one CRD changes none", async (w) => {
  await w.ship([w.crd(), w.crd({ plural: "gadgets" })]);
  const rules = [
    { apiGroups: ["*"], resources: ["*"], verbs: ["get", "list"] },
    { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["*"] },
    {
      apiGroups: ["apiextensions.k8s.io"],
      resources: ["customresourcedefinitions"],
      resourceNames: [w.name],
      verbs: ["patch"],
    },
  ];
  const spec = object({ size: integer, colour: text });
  const kubeconfig = await lab.kubeconfigWith(w.namespace, "hook", rules);
  const outcome = await w.ship([w.crd({ spec }), w.crd({ spec, plural: "gadgets" })], { kubeconfig, exits: 1 });
  expect(outcome.findings).toMatchObject([
    { code: "forbidden", message: expect.stringContaining(`gadgets.${w.group}`) },
  ]);
  expect(await w.fields()).toEqual(["size"]);
});

scenario("an unreachable cluster is exit 3, and bad input is exit 2 even then", async (w) => {
  const intercept = () => "drop" as const;
  expect((await w.ship(w.crd(), { intercept, exits: 3 })).findings).toMatchObject([{ code: "cluster-unreachable" }]);
  expect((await w.ship([], { intercept, exits: 2 })).findings).toMatchObject([{ code: "bad-input" }]);
  expect((await w.ship(w.crd(), { flags: ["--settle=soon"], exits: 2 })).requests).toEqual([]);
});

scenario("a changed scope, a taken name and a missing namespace are refused", async (w) => {
  await w.ship(w.crd());
  const twin = w.crd({ plural: "gadgets" });
  twin.spec.names.kind = "Widget";
  const refusals = [
    await w.ship(w.crd({ more: { scope: "Cluster" } }), { exits: 1 }),
    await w.ship([w.crd(), twin], { exits: 1 }),
    await w.ship(w.crd({ plural: "gizmos" }), { flags: ["--namespace=nowhere"], exits: 1 }),
  ];
  expect(refusals.map(({ findings }) => findings.map(({ code }) => code))).toEqual([
    ["scope-changed"],
    ["name-conflict"],
    ["namespace-missing"],
  ]);
  expect(refusals.flatMap(({ writes }) => writes)).toEqual([]);
});

scenario("a CRD too large for etcd is refused before the others are written", async (w) => {
  const huge = w.crd({ plural: "gadgets", spec: object({}, { description: "x".repeat(1_900_000) }) });
  expect(await w.ship([w.crd(), huge], { exits: 1 })).toMatchObject({
    writes: [],
    findings: [{ code: "crd-too-large" }],
  });
});

scenario("a CRD that appears between the plan and the write is not overwritten unchecked", async (w) => {
  let raced = false;
  const outcome = await w.ship(w.crd(), {
    async intercept({ isWrite, url }) {
      if (raced || !isWrite || !url.includes(w.name)) return;
      raced = true;
      await w.install(w.crd({ spec: object({ size: integer, old: text }) }));
      await w.put("a", { old: "x" });
    },
  });
  expect(outcome.found("field-in-use")).toHaveLength(1);
  expect((await w.get("a")).spec).toEqual({ old: "x" });
});

scenario("a CRD that OLM manages gets a warning before it is touched", async (w) => {
  await w.install(w.crd({ metadata: { labels: { "olm.managed": "true" } } }));
  const next = w.crd({ spec: object({ size: integer, colour: text }) });
  expect((await w.ship(next, { command: "plan" })).findings).toMatchObject([
    { code: "olm-managed", severity: "warning" },
  ]);
});

scenario("a damaged record stops the run, and so does a CRD that is being deleted", async (w) => {
  await w.ship(w.crd());
  await w.put("a", {}, { metadata: { finalizers: ["example.com/hold"] } });
  await w.api.mergePatch(crdPath(w.name), { metadata: { annotations: { "crdlift.dev/record": '{"format":2}' } } });
  await w.api.request({ method: "DELETE", path: crdPath(w.name) });
  const { findings, writes } = await w.ship(w.crd(), { exits: 1 });
  expect([findings.map(({ code }) => code), writes]).toEqual([["crd-terminating", "record-unreadable"], []]);
});
