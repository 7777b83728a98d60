import { expect } from "@jest/globals";
import { crdPath } from "../../hooks/src/cluster/paths.js";
import { crdlift } from "../support/cli.js";
import { waitFor } from "../support/lab.js";
import { admit, startWebhook } from "../support/webhook.js";
import { integer, object, useWidgets, type Widgets } from "../support/widgets.js";

const { lab, scenario } = useWidgets();

/** v1beta1 has `size`, and v1 has `count`. */
async function converting(w: Widgets) {
  const webhook = await startWebhook(lab, ({ objects, desiredAPIVersion: apiVersion }) => ({
    result: { status: "Success" },
    convertedObjects: objects.map((item) => {
      const value = item.spec?.size ?? item.spec?.count;
      return { ...item, apiVersion, spec: item.spec && { [apiVersion.endsWith("v1") ? "count" : "size"]: value } };
    }),
  }));
  const conversion = {
    strategy: "Webhook",
    webhook: { conversionReviewVersions: ["v1"], clientConfig: webhook.clientConfig },
  };
  const crd = (storage: string, versions = ["v1beta1", "v1"]) => {
    const made = w.crd({ versions, storage, more: { conversion } });
    made.spec.versions.at(-1).schema.openAPIV3Schema.properties.spec = object({ count: integer });
    return made;
  };
  const old = (more = {}) => w.crd({ versions: ["v1beta1"], more });
  return { webhook, crd, old, conversion };
}

/** An upgrade that has finished, with one object. */
async function upgraded(w: Widgets, oldOf = (made) => made.old()) {
  const made = await converting(w);
  const old = oldOf(made);
  await w.ship(old, { version: "1" });
  await w.put("a", { size: 1 }, { version: "v1beta1" });
  await w.ship(made.crd("v1"), { version: "2" });
  expect(await w.storedIn()).toEqual(["v1"]);
  return { ...made, old, back: (shipment) => w.ship(old, { version: "1", flags: ["--rollback"], ...shipment }) };
}

const conversionOf = async (w: Widgets) => (await w.live()).spec.conversion;

scenario("with the webhook not up yet, pre leaves objects usable, and post waits and then migrates", async (w) => {
  const { webhook, crd } = await converting(w);
  webhook.isUp = false;
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  await w.put("a", { size: 1 }, { version: "v1beta1" });
  await w.ship(crd("v1"), { phase: "pre" });
  await w.put("a", { size: 2 }, { version: "v1beta1" });
  expect(await conversionOf(w)).toMatchObject({ strategy: "Webhook" });
  await expect(w.get("a")).rejects.toThrow("conversion webhook");

  const stuck = await w.ship(crd("v1"), { phase: "post", flags: ["--timeout=20s"], exits: 3 });
  expect(stuck.findings.at(-1)).toMatchObject({
    code: "wait-timed-out",
    message: expect.stringContaining("conversion webhook"),
  });
  expect([(await w.live()).spec.conversion, await w.storedIn()]).toEqual([{ strategy: "None" }, ["v1beta1"]]);
  expect([await w.served(), (await w.get("a", "v1beta1")).spec]).toEqual([["v1beta1"], { size: 2 }]);

  let probes = 0;
  const intercept = ({ url }) => void (url.endsWith("/v1/widgets?limit=20") && ++probes > 3 && (webhook.isUp = true));
  expect(
    (await w.ship(crd("v1"), { phase: "post", intercept })).findings.filter(({ severity }) => severity !== "info"),
  ).toEqual([]);
  expect(await w.stored()).toMatchObject([{ apiVersion: `${w.group}/v1`, spec: { count: 2 } }]);
  expect([await w.fields(), (await w.get("a", "v1beta1")).spec]).toEqual([["count"], { size: 2 }]);
  expect((await w.ship(crd("v1"))).writes).toEqual([]);
  webhook.close();
});

scenario(
  "behind a running webhook, storage moves, the old version goes, and converted objects are judged",
  async (w) => {
    const { webhook, crd } = await converting(w);
    await w.ship(crd("v1beta1"));
    await w.put("a", { size: 500 }, { version: "v1beta1" });
    const strict = crd("v1", ["v1"]);
    strict.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.count = { type: "integer", maximum: 100 };
    expect((await w.ship(strict, { exits: 1 })).found("object-invalid")).toMatchObject([{ path: "spec.count" }]);
    await w.put("a", { size: 5 }, { version: "v1beta1" });
    await w.ship(strict);
    expect([await w.served(), await w.stored()]).toMatchObject([
      ["v1"],
      [{ apiVersion: `${w.group}/v1`, spec: { count: 5 } }],
    ]);
    webhook.close();
    expect((await w.put("a", { count: 6 })).spec).toEqual({ count: 6 });
  },
);

scenario(
  "a new version never shows an unconverted object, so a typed update between the phases keeps the value",
  async (w) => {
    const { webhook, crd, old } = await converting(w);
    await w.ship(old());
    await w.put("a", { size: 1 }, { version: "v1beta1" });
    const seen = [];
    const intercept = async () => void seen.push((await w.get("a").catch(() => undefined))?.spec);
    await w.ship(crd("v1"), { phase: "pre", intercept });
    expect(seen.filter((spec) => spec && spec.count !== 1)).toEqual([]);
    await w.api.request({ method: "PUT", path: w.path("a"), body: await w.get("a") });
    await w.ship(crd("v1"), { phase: "post" });
    expect((await w.get("a")).spec).toEqual({ count: 1 });
    webhook.close();
  },
);

scenario("the command that pre prints takes a dead webhook off again", async (w) => {
  const { webhook, crd, old } = await converting(w);
  webhook.close();
  await w.ship(old());
  await w.put("a", { size: 1 }, { version: "v1beta1" });
  const [{ remedy }] = (await w.ship(crd("v1"), { phase: "pre" })).found("conversion-pending");
  await lab.kubectl(["patch", "crd", w.name, "--type=json", "--patch", /--patch '(.*)'$/.exec(remedy)[1]]);
  expect([await w.served(), await conversionOf(w)]).toEqual([["v1beta1"], { strategy: "None" }]);
});

scenario("a webhook that a CRD with one version only names is not woken", async (w) => {
  const { webhook, old, conversion } = await converting(w);
  webhook.close();
  await w.install(old({ conversion }));
  await w.put("a", { size: 1 }, { version: "v1beta1" });
  const next = w.crd({ versions: ["v1beta1", "v1"] });
  await w.ship(next, { phase: "pre" });
  expect([await conversionOf(w), (await w.get("a")).spec]).toEqual([{ strategy: "None" }, { size: 1 }]);
  await w.ship(next, { phase: "post" });
  expect([await conversionOf(w), await w.storedIn()]).toEqual([{ strategy: "None" }, ["v1"]]);
});

scenario("a webhook that the operator sets stays on, in this upgrade and the next", async (w) => {
  const { webhook, crd, old, conversion } = await converting(w);
  const bare = (more = {}) => ({ ...crd("v1"), spec: { ...crd("v1").spec, conversion: undefined, ...more } });
  await w.ship(old());
  await w.put("a", { size: 1 }, { version: "v1beta1" });
  await w.ship(bare(), { phase: "pre" });
  await w.api.mergePatch(crdPath(w.name), { spec: { conversion } }, { fieldManager: "operator" });
  expect((await w.ship(bare(), { phase: "post" })).found("competing-writer")).toEqual([]);
  expect((await w.ship(bare())).writes).toEqual([]);
  await w.ship(bare({ names: { ...old().spec.names, shortNames: ["wd"] } }));
  await w.patch("a", { metadata: { labels: { a: "b" } } }, { version: "v1beta1" });
  expect([await conversionOf(w), (await w.get("a")).spec]).toEqual([conversion, { count: 1 }]);
  webhook.close();
});

scenario("a webhook that is repointed to nowhere is named and put back, and one that answers stays", async (w) => {
  const { webhook, crd, conversion } = await upgraded(w);
  const at = (clientConfig) => {
    const made = crd("v1");
    made.spec.conversion = { ...conversion, webhook: { ...conversion.webhook, clientConfig } };
    return made;
  };
  const nowhere = at({ service: { namespace: w.namespace, name: "nowhere" } });
  const { findings } = await w.ship(nowhere, { version: "3", exits: 3 });
  expect(findings.at(-1).message).toContain(`the Service ${w.namespace}/nowhere`);
  expect([await conversionOf(w), (await w.get("a", "v1beta1")).spec]).toEqual([conversion, { size: 1 }]);

  const next = await converting(w);
  await w.ship(at(next.webhook.clientConfig), { version: "4", phase: "pre" });
  expect(await conversionOf(w)).toEqual(conversion);
  webhook.close();
  await w.ship(at(next.webhook.clientConfig), { version: "4", phase: "post" });
  expect((await w.get("a", "v1beta1")).spec).toEqual({ size: 1 });
  next.webhook.close();
});

scenario("the previous CA stays trusted until the shipped one verifies the webhook", async (w) => {
  const { webhook, crd, conversion } = await upgraded(w);
  const trusted = async () => atob((await conversionOf(w)).webhook.clientConfig.caBundle).match(/BEGIN/g).length;
  const next = structuredClone(crd("v1"));
  next.spec.conversion.webhook.clientConfig.caBundle = btoa(lab.admin.cert);
  expect((await w.ship(next, { version: "3" })).found("conversion-kept")).toHaveLength(1);
  expect([await trusted(), (await w.get("a", "v1beta1")).spec]).toEqual([2, { size: 1 }]);
  await w.ship(crd("v1"), { version: "4" });
  expect(await conversionOf(w)).toEqual(conversion);
  webhook.close();
});

for (const [what, oldOf] of [
  ["no stanza", ({ old }) => old()],
  ["a stanza that its operator can't serve", ({ old, conversion }) => old({ conversion })],
]) {
  scenario(`a rollback to a CRD with ${what} leaves the webhook, and the upgrade works again`, async (w) => {
    const { webhook, crd, old, back } = await upgraded(w, oldOf);
    await w.put("b", { count: 2 });
    await back({ phase: "pre" });
    await w.patch("b", { spec: { count: 3 } });
    expect(await w.storedIn()).toEqual(["v1beta1"]);
    webhook.isUp = false;
    await back({ phase: "post" });
    expect((await w.live()).spec.versions).toEqual(old.spec.versions);
    expect(await conversionOf(w)).toEqual(old.spec.conversion ?? { strategy: "None" });
    expect((await w.get("b", "v1beta1")).spec).toEqual({ size: 3 });
    await w.put("b", { size: 4 }, { version: "v1beta1" });

    webhook.isUp = true;
    await w.ship(crd("v1"), { version: "2" });
    expect((await w.stored()).map(({ spec }) => spec)).toEqual([{ count: 1 }, { count: 4 }]);
    webhook.close();
  });
}

scenario("a reverted commit, which nothing calls a rollback, leaves the webhook too", async (w) => {
  const { webhook, back } = await upgraded(w, ({ old, conversion }) => old({ conversion }));
  await back({ phase: "pre", flags: [] });
  await back({ phase: "post", flags: [] });
  webhook.close();
  expect([await w.served(), (await w.get("a", "v1beta1")).spec]).toEqual([["v1beta1"], { size: 1 }]);
});

scenario("after an upgrade whose post never ran, a rollback's pre stops serving the dead version", async (w) => {
  const { webhook, crd, old } = await converting(w);
  webhook.close();
  await w.ship(old(), { version: "1" });
  await w.put("a", { size: 1 }, { version: "v1beta1" });
  await w.ship(crd("v1"), { version: "2", phase: "pre" });
  await w.ship(old(), { version: "1", phase: "pre", flags: ["--rollback"] });
  expect(await w.served()).toEqual(["v1beta1"]);
  await w.ship(old(), { version: "1", phase: "post", flags: ["--rollback"] });
  expect([(await w.live()).spec.versions, await conversionOf(w)]).toEqual([old().spec.versions, { strategy: "None" }]);
});

const ruled =
  (rule: string, more = {}) =>
  ({ old }) => {
    const made = old();
    const { spec } = made.spec.versions[0].schema.openAPIV3Schema.properties;
    Object.assign(spec, { "x-kubernetes-validations": [{ rule }], properties: { ...spec.properties, ...more } });
    return made;
  };

scenario("a rollback fails before it writes if the old version's rules reject an object", async (w) => {
  const { webhook, back } = await upgraded(w, ruled("oldSelf.size < 10 && self.size < 10"));
  await w.put("big", { count: 50 });
  const { writes, found } = await back({ phase: "pre", exits: 1 });
  expect([writes, found("object-invalid")]).toMatchObject([[], [{ severity: "error", object: `${w.namespace}/big` }]]);
  await w.remove("big");
  await back({ phase: "pre" });
  expect(await w.storedIn()).toEqual(["v1beta1"]);
  webhook.close();
});

scenario("an enum value that only the newer release has is stored back, with a warning", async (w) => {
  const { webhook, back } = await upgraded(w, ruled("true", { size: { ...integer, enum: [1] } }));
  await w.put("newer", { count: 2 });
  const { found } = await back({ phase: "pre" });
  expect(found("object-invalid")).toMatchObject([{ severity: "warning", object: `${w.namespace}/newer` }]);
  expect(await w.storedIn()).toEqual(["v1beta1"]);
  webhook.close();
});

scenario("an object is stored back although a rule reads a default that its conversion leaves out", async (w) => {
  const { webhook, back } = await upgraded(
    w,
    ruled("self.source == oldSelf.source", { source: { type: "string", default: "" } }),
  );
  await back({});
  webhook.close();
  expect((await w.put("a", { size: 2 }, { version: "v1beta1" })).spec).toEqual({ size: 2, source: "" });
});

scenario("a rollback's pre fails while admission or a dead webhook keeps objects in the newer version", async (w) => {
  const { webhook, back } = await upgraded(w);
  webhook.isUp = false;
  expect(await back({ phase: "pre", exits: 1 })).toMatchObject({ writes: [] });
  webhook.isUp = true;
  const guard = await admit(w, { deny: () => "frozen" });
  const { findings } = await back({ phase: "pre", exits: 3 });
  expect(findings.slice(-2)).toMatchObject([{ object: `${w.namespace}/a` }, { code: "storage-stranded" }]);
  expect((await w.get("a")).spec).toEqual({ count: 1 });
  await guard.remove();
  await waitFor("admission to end", () => w.patch("a", {}).catch(() => false));
  await back({});
  expect([await w.served(), await w.storedIn()]).toEqual([["v1beta1"], ["v1beta1"]]);
  webhook.close();
});

scenario(
  "a version that a rollback serves again gets its webhook, and gives the other none of its defaults",
  async (w) => {
    const { webhook, crd, conversion } = await converting(w);
    const old = crd("v1");
    old.spec.versions[0].schema.openAPIV3Schema.properties.spec = object({
      size: integer,
      mode: { type: "string", default: "old" },
    });
    await w.ship(old, { version: "1" });
    await w.put("a", { count: 1 });
    await w.ship(w.crd({ spec: object({ count: integer }) }), { version: "2" });
    expect(await w.served()).toEqual(["v1"]);
    await w.ship(old, { version: "1", flags: ["--rollback"] });
    expect([await conversionOf(w), (await w.get("a")).spec]).toEqual([conversion, { count: 1 }]);
    expect((await w.get("a", "v1beta1")).spec).toEqual({ size: 1 });
    webhook.close();
  },
);

scenario("an upgrade that drops the webhook converts every object while it still runs", async (w) => {
  const { webhook, crd } = await converting(w);
  await w.ship(crd("v1beta1"));
  await w.put("a", { size: 1 }, { version: "v1beta1" });
  const next = w.crd({ spec: object({ count: integer }) });
  await w.ship(next, { phase: "pre" });
  webhook.close();
  await w.ship(next, { phase: "post" });
  expect([await w.served(), (await w.get("a")).spec]).toEqual([["v1"], { count: 1 }]);
});

scenario("post, status and the doctor all name a version that can't be read", async (w) => {
  const { webhook, crd } = await upgraded(w);
  const asked = async (command: string) =>
    (await crdlift(lab, [command, "--release=main", `--namespace=${w.namespace}`])).found("version-unreadable");
  expect([await asked("status"), await asked("doctor")]).toEqual([[], []]);
  webhook.close();
  const finding = {
    crd: w.name,
    severity: "error",
    message: expect.stringMatching(/at v1beta1: .*conversion webhook/),
  };
  expect([await asked("status"), await asked("doctor")]).toMatchObject([[finding], [finding]]);
  await w.ship(crd("v1"), { version: "2", phase: "pre" });
  const outcome = await w.ship(crd("v1"), { version: "2", phase: "post", flags: ["--timeout=12s"], exits: 3 });
  expect(outcome.found("version-unreadable")).toMatchObject([finding]);
});

scenario("one object that can't be rewritten is named, the rest go on, and storedVersions stays", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  await w.putMany(5, () => ({}), "v1beta1");
  const webhook = await startWebhook(lab, ({ name }) => ({ allowed: name !== "w0002", status: { message: "frozen" } }));
  const rules = [{ apiGroups: [w.group], apiVersions: ["*"], resources: ["widgets"], operations: ["UPDATE"] }];
  const hook = {
    name: w.name,
    clientConfig: webhook.clientConfig,
    rules,
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  const path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
  await w.api.request({ method: "POST", path, body: { metadata: { name: w.name }, webhooks: [hook] } });
  await waitFor("the webhook", () =>
    w.patch("w0002", {}, { version: "v1beta1" }).then(
      () => false,
      () => true,
    ),
  );

  const outcome = await w.ship(w.crd());
  expect(outcome.found("object-not-written")).toMatchObject([
    { object: `${w.namespace}/w0002`, message: expect.stringContaining("frozen") },
  ]);
  expect(outcome.found("migration-unfinished")).toHaveLength(1);
  expect((await w.stored()).map(({ apiVersion }) => apiVersion.split("/")[1])).toEqual([
    "v1",
    "v1",
    "v1beta1",
    "v1",
    "v1",
  ]);
  expect((await w.live()).status.storedVersions).toEqual(["v1beta1", "v1"]);

  await w.remove("w0002");
  await w.ship(w.crd());
  expect(await w.served()).toEqual(["v1"]);
  webhook.close();
});
