import { expect } from "@jest/globals";
import { waitFor } from "../support/lab.js";
import { startWebhook } from "../support/webhook.js";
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
  return { webhook, crd };
}

scenario("with the webhook not up yet, pre leaves objects usable, and post waits and then migrates", async (w) => {
  const { webhook, crd } = await converting(w);
  webhook.isUp = false;
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  await w.put("a", { size: 1 }, { version: "v1beta1" });
  await w.ship(crd("v1"), { phase: "pre" });
  await w.put("a", { size: 2 }, { version: "v1beta1" });
  expect(await w.get("a")).toBeDefined();

  const stuck = await w.ship(crd("v1"), { phase: "post", flags: ["--timeout=16s"], exits: 3 });
  expect(stuck.findings.at(-1)).toMatchObject({
    code: "wait-timed-out",
    message: expect.stringContaining("conversion webhook"),
  });
  expect([(await w.live()).spec.conversion, await w.storedIn()]).toEqual([{ strategy: "None" }, ["v1beta1"]]);

  let probes = 0;
  const intercept = ({ url }) => void (url.endsWith("/v1/widgets?limit=1") && ++probes > 3 && (webhook.isUp = true));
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
