import { expect } from "@jest/globals";
import { waitFor } from "../support/lab.js";
import { admit } from "../support/webhook.js";
import { integer, listOf, object, text, useWidgets, type Widgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const steps = [{ move: { from: "spec.size", to: "spec.count" } }];
const renamed = (w: Widgets) => w.crd({ spec: object({ count: integer }) });
const naming = (w: Widgets) => expect.stringContaining(`guard.${w.group}`);
const onObjects = (w: Widgets, requests) =>
  requests.filter(({ method, url }) => method === "PATCH" && url.startsWith(`/apis/${w.group}`));

scenario("a value whose new path a webhook strips stays at its old one, and the webhook is named", async (w) => {
  await w.ship(w.crd());
  await w.put("a", { size: 0 });
  const webhook = await admit(w, { mutate: ({ spec }) => delete spec.count });
  const eaten = [{ object: `${w.namespace}/a`, path: "spec.count", message: naming(w) }];
  expect((await w.ship(renamed(w), { steps, phase: "pre", exits: 1 })).found("admission-changes-value")).toMatchObject(
    eaten,
  );
  expect((await w.ship(renamed(w), { steps })).found("admission-changes-value")).toMatchObject(eaten);
  expect([(await w.get("a")).spec, await w.fields()]).toEqual([{ size: 0 }, ["count", "size"]]);
  await webhook.remove();
  await waitFor("the upgrade", async () => (await w.ship(renamed(w), { steps })).findings.length === 0);
  expect((await w.get("a")).spec).toEqual({ count: 0 });
});

scenario("a rewrite leaves an object alone if a webhook would strip a field that stays", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"], spec: object({ size: integer, old: text }) }));
  await w.put("a", { old: "precious" }, { version: "v1beta1" });
  await w.put("b", { size: 0 }, { version: "v1beta1" });
  await admit(w, { mutate: (item) => (item.spec = { size: item.spec.size || undefined }) });
  const outcome = await w.ship(w.crd());
  expect(outcome.found("admission-changes-value")).toMatchObject([{ object: `${w.namespace}/a`, message: naming(w) }]);
  expect(await w.stored()).toMatchObject([
    { apiVersion: `${w.group}/v1beta1`, spec: { old: "precious" } },
    { apiVersion: `${w.group}/v1` },
  ]);
  expect((await w.live()).status.storedVersions).toEqual(["v1beta1", "v1"]);
});

scenario("a value that a webhook strips only from a real write is backed up, and the run fails", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  await w.put("a", { size: 1 }, { version: "v1beta1" });
  const webhook = await admit(w, { mutate: ({ spec }, { dryRun }) => dryRun || delete spec.size });
  expect((await w.ship(w.crd(), { exits: 3 })).found("admission-changes-value")).toMatchObject([{ severity: "error" }]);
  await webhook.remove();
  await waitFor("the restore", () => w.run(["restore", "--yes"]).catch(() => undefined));
  expect((await w.get("a")).spec).toEqual({ size: 1 });
});

scenario("under a webhook that only validates, a rewrite is one request for each object", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  await w.putMany(5, () => ({}), "v1beta1");
  await admit(w, {});
  expect([onObjects(w, (await w.ship(w.crd())).requests).length, await w.storedIn()]).toEqual([5, ["v1"]]);
});

scenario("plan says that a webhook refuses the copy, and --copy-in-post gets past it", async (w) => {
  await w.ship(w.crd());
  await w.put("a", { size: 1 });
  let isOld = true;
  await admit(w, { deny: ({ spec }) => isOld && "count" in spec && "unknown field count" });
  const pre = { steps, phase: "pre" } as const;
  const remedy = expect.stringContaining(`--copy-in-post ${w.name}`);
  expect((await w.ship(renamed(w), { ...pre, command: "plan" })).findings).toMatchObject([
    { code: "copy-untried", message: naming(w), remedy },
  ]);
  const refusal = [
    { code: "object-not-written", message: naming(w) },
    { code: "migration-unfinished", remedy },
  ];
  expect((await w.ship(renamed(w), { ...pre, exits: 1 })).findings.slice(-2)).toMatchObject(refusal);
  expect((await w.ship(renamed(w), { ...pre, command: "plan", exits: 1 })).findings).toMatchObject(refusal);

  const flags = [`--copy-in-post=${w.name}`];
  expect((await w.ship(renamed(w), { ...pre, flags })).findings).toMatchObject([{ code: "copy-deferred" }]);
  isOld = false;
  await w.ship(renamed(w), { steps, flags, phase: "post" });
  expect((await w.get("a")).spec).toEqual({ count: 1 });
});

scenario("a CRD that the platform owns, and that is as shipped, holds up nothing else", async (w) => {
  await w.install(w.crd(), "platform");
  await admit(w, { ofCrds: true, deny: ({ metadata }) => metadata.name === w.name && "the platform owns it" });
  const crds = [w.crd(), w.crd({ plural: "gadgets" })];
  const resources = [w.manifest("a", { size: 1 })];
  expect((await w.ship(crds, { resources })).findings).toMatchObject([
    { code: "write-denied", severity: "warning", crd: w.name },
  ]);
  expect([(await w.get("a")).spec, (await w.live("gadgets")).kind]).toEqual([{ size: 1 }, "CustomResourceDefinition"]);
  expect((await w.ship(crds, { resources })).writes).toEqual([]);
  expect(await w.ship([renamed(w), crds[1]], { exits: 1 })).toMatchObject({ writes: [] });
});

scenario("no merged CRD gets past a policy that refuses the shipped one", async (w) => {
  const bundle = (version: string) => ({ annotations: { "example.com/bundle-version": version } });
  await w.install(w.crd({ metadata: bundle("v2") }), "platform");
  await admit(w, {
    ofCrds: true,
    deny: ({ metadata }) => metadata.annotations["example.com/bundle-version"] === "v1" && "too old",
  });
  const outcome = await w.ship(w.crd({ spec: object({ experimental: text }), metadata: bundle("v1") }), { exits: 1 });
  expect([outcome.writes, outcome.found("crd-rejected")[0].message]).toEqual([[], expect.stringContaining("too old")]);
});

scenario("a CRD from which a webhook would strip a field is refused before any write", async (w) => {
  await w.ship(w.crd());
  const fieldsOf = (crd) => crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;
  await admit(w, { ofCrds: true, mutate: (crd) => delete fieldsOf(crd).size });
  expect(await w.ship(w.crd({ spec: object({ size: integer, colour: text }) }), { exits: 1 })).toMatchObject({
    writes: [],
    findings: [{ code: "admission-changes-value", message: naming(w) }],
  });
});

scenario("a carried resource is not applied over another's field that a webhook would strip", async (w) => {
  const crd = w.crd({ spec: object({ size: integer, note: text, extra: text }) });
  await w.ship(crd, { resources: [w.manifest("a", { size: 1 })] });
  await w.patch("a", { spec: { note: "theirs" } });
  await admit(w, { mutate: ({ spec }) => delete spec.note && delete spec.extra });
  const refused = await w.ship(crd, { resources: [w.manifest("a", { size: 2 })], exits: 1 });
  expect([refused.found("admission-changes-value")[0].path, (await w.get("a")).spec]).toEqual([
    "spec.note",
    { size: 1, note: "theirs" },
  ]);
  const changed = await w.ship(crd, { resources: [w.manifest("a", { size: 1 }), w.manifest("b", { extra: "x" })] });
  expect(changed.findings).toMatchObject([
    { code: "admission-changes-value", severity: "warning", message: naming(w) },
  ]);
});

scenario("a bridge that goes without its CEL rules says so", async (w) => {
  const pairwise = { "x-kubernetes-validations": [{ rule: "self.all(a, self.exists_one(b, a == b))" }] };
  const names = listOf({ type: "string", maxLength: 60 }, { maxItems: 50, ...pairwise });
  await w.ship(w.crd({ spec: object({ rows: listOf(object({ id: integer })) }) }));
  const next = w.crd({ spec: object({ rows: listOf(object({ id: integer, names }), { maxItems: 5 }) }) });
  for (const command of ["plan", "upgrade", "upgrade"] as const) {
    expect((await w.ship(next, { command, phase: "pre" })).findings).toMatchObject([{ code: "cel-rules-lifted" }]);
  }
  await w.ship(next, { phase: "post" });
  expect((await w.ship(next)).findings).toEqual([]);
});

scenario("a create that a webhook holds across the storage switch is rewritten", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  await w.put("a", {}, { version: "v1beta1" });
  let release = () => {};
  const held = new Promise<undefined>((resolve) => (release = () => resolve(undefined)));
  await admit(w, { deny: (_, { name, operation }) => (name === "late" && operation === "CREATE" ? held : undefined) });
  let late: Promise<unknown> | undefined;
  let storedAs: string[] = [];
  const intercept = async ({ isWrite, url, body }) => {
    if (!late && isWrite && url.includes(w.name) && body.includes("since")) {
      late = w.put("late", {}, { version: "v1beta1" });
      await w.api.sleep(500);
    }
    if (!isWrite || !url.includes("/widgets/a") || storedAs.length > 0) return;
    release();
    await late;
    storedAs = (await w.stored()).map(({ apiVersion }) => apiVersion.split("/")[1]);
  };
  await w.ship(w.crd({ versions: ["v1beta1", "v1"] }), { intercept, flags: ["--settle=20s"] });
  expect([storedAs, await w.storedIn(), (await w.stored()).length]).toEqual([["v1beta1", "v1beta1"], ["v1"], 2]);
});
