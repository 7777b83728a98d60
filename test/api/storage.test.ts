import { expect } from "@jest/globals";
import { crdPath } from "../../hooks/src/cluster/paths.js";
import { integer, object, ownersOf, text, useWidgets, type Widgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const isRewrite = (w: Widgets) => (request) => request.isWrite && request.url.startsWith(`/apis/${w.group}`);

scenario("a stored version is dropped in one run, and etcd holds only the new one", async (w) => {
  await w.install(w.crd({ versions: ["v1alpha1"] }));
  const before = await w.put("a", { size: 9007199254740993n }, { version: "v1alpha1" });
  await w.install(w.crd({ versions: ["v1alpha1", "v1"] }));
  const outcome = await w.ship(w.crd());
  expect(await w.live()).toMatchObject({ spec: { versions: [{ name: "v1" }] }, status: { storedVersions: ["v1"] } });
  const { uid, generation } = before.metadata;
  expect(await w.stored()).toMatchObject([
    { apiVersion: `${w.group}/v1`, metadata: { uid, generation }, spec: before.spec },
  ]);
  expect(outcome.writes.filter(isRewrite(w))).toHaveLength(1);
  expect(await w.secrets()).toEqual([]);
  expect((await w.ship(w.crd())).writes).toEqual([]);
});

scenario(
  "server-side apply works after its version is removed, and a field dropped from the manifest goes",
  async (w) => {
    const spec = object({ size: integer, colour: text, a: text, b: text });
    await w.ship(w.crd({ spec, versions: ["v1alpha1", "v1beta1"] }));
    await w.put("a", { size: 1, colour: "red" }, { version: "v1alpha1" });
    await w.patch("a", { spec: { a: "1" } }, { version: "v1alpha1" });
    await w.patch("a", { spec: { b: "2" } }, { version: "v1beta1" });
    await w.ship(w.crd({ spec }));
    const after = await w.put("a", { size: 2 }, { force: false });
    expect(after.spec).toEqual({ size: 2, a: "1", b: "2" });
    expect([ownersOf(after, "f:spec.f:a"), ownersOf(after, "f:spec.f:b")]).toEqual([["editor"], ["editor"]]);
  },
);

scenario("managedFields move off a version that was served and never stored", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1", "v1"] }));
  await w.put("a", { size: 1 }, { version: "v1beta1" });
  await w.ship(w.crd());
  expect((await w.put("a", { size: 2 }, { force: false })).spec).toEqual({ size: 2 });
});

scenario("pre leaves storage alone and serves both versions, when a release swaps its only one", async (w) => {
  await w.ship(w.crd({ versions: ["v1alpha1"], spec: object({ size: integer, old: text }) }));
  const next = w.crd({ spec: object({ size: integer, colour: text }) });
  await w.ship(next, { phase: "pre" });
  await w.put("new", { colour: "red" });
  await w.patch("new", { spec: { size: 1 } }, { version: "v1alpha1" });
  expect([await w.served(), await w.storedIn()]).toEqual([["v1", "v1alpha1"], ["v1alpha1"]]);
  await w.ship(next, { phase: "post" });
  expect([await w.served(), await w.storedIn(), await w.fields()]).toEqual([["v1"], ["v1"], ["colour", "size"]]);
  expect((await w.get("new")).spec).toEqual({ colour: "red", size: 1 });
});

scenario("a field that only an older stored version has survives the rewrite", async (w) => {
  const old = w.crd({ versions: ["v1alpha1"], spec: object({ size: integer, hidden: text }) });
  await w.install(old);
  await w.put("a", { hidden: "still here" }, { version: "v1alpha1" });
  const both = w.crd({ versions: ["v1alpha1", "v1beta1"] });
  both.spec.versions[0].schema = old.spec.versions[0].schema;
  await w.install(both);
  expect((await w.get("a", "v1beta1")).spec).toEqual({});
  await w.ship(w.crd());
  expect((await w.get("a")).spec).toEqual({ hidden: "still here" });
});

scenario("the rewrite runs while the switch settles, and storedVersions is trimmed only after that", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  await w.putMany(130, () => ({}), "v1beta1");
  let [lastCrdWrite, waited, isRewriting] = [0, 0, false];
  const intercept = ({ isWrite, url }) => {
    if (isWrite && url.includes("/status")) waited ||= Date.now() - lastCrdWrite;
    else if (isWrite && url.includes("customresourcedefinitions") && !isRewriting) lastCrdWrite = Date.now();
    isRewriting ||= isRewrite(w)({ isWrite, url });
  };
  const { writes } = await w.ship(w.crd(), { flags: ["--settle=20s", "--concurrency=4"], intercept });
  expect(waited).toBeGreaterThanOrEqual(20_000);
  const names = writes.filter(isRewrite(w)).map(({ url }) => /w\d{4}/.exec(url)![0]);
  expect(names.filter((name) => name === "w0000")).toHaveLength(2);
  expect([names.length < 2 * 130, await w.storedIn()]).toEqual([true, ["v1"]]);
});

scenario("objects are stored again where an API server noticed the switch late", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  await w.putMany(130, () => ({}), "v1beta1");
  const seen = new Set<string>();
  // Such a server finds that an empty patch changes nothing. Here it is one of three, and notices after 120 objects.
  const intercept = (request) => {
    const isFirst = isRewrite(w)(request) && !seen.has(request.url) && seen.add(request.url);
    return isFirst && seen.size <= 120 && seen.size % 3 === 0 ? "store-nothing" : undefined;
  };
  await w.ship(w.crd({ versions: ["v1beta1", "v1"] }), { flags: ["--settle=20s"], intercept });
  expect([await w.storedIn(), (await w.live()).status.storedVersions]).toEqual([["v1"], ["v1"]]);
});

scenario("a switch made long ago needs no wait, and a settle that can't fit leaves a warning", async (w) => {
  await w.install(w.crd({ versions: ["v1beta1"] }));
  await w.put("a", {}, { version: "v1beta1" });
  const both = w.crd({ versions: ["v1beta1", "v1"] });
  await w.install(both);
  const flags = ["--settle=1h"];
  const [warning] = (await w.ship(both, { flags })).found("migration-unfinished");
  expect(warning).toMatchObject({
    severity: "warning",
    remedy: expect.stringContaining(`crdlift migrate ${w.name}`),
  });
  expect([await w.storedIn(), (await w.live()).status.storedVersions]).toEqual([["v1beta1"], ["v1beta1", "v1"]]);

  const { annotations, managedFields } = (await w.live()).metadata;
  const record = JSON.parse(annotations["crdlift.dev/record"]);
  record.storage.since = "2020-01-01T00:00:05.000Z";
  const aged = managedFields.map((entry) => ({ ...entry, time: "2020-01-01T00:00:00Z" }));
  await w.api.mergePatch(crdPath(w.name), {
    metadata: { managedFields: aged, annotations: { "crdlift.dev/record": JSON.stringify(record) } },
  });
  expect((await w.ship(both, { flags })).actions).not.toContain("settle");
  expect(await w.storedIn()).toEqual(["v1"]);
});

scenario("a run that meets its deadline stops cleanly, and the next goes on from there", async (w) => {
  await w.install(w.crd({ versions: ["v1beta1"] }));
  await w.putMany(60, () => ({}), "v1beta1");
  await w.install(w.crd({ versions: ["v1beta1", "v1"] }));
  const next = w.crd();
  let seen = 0;
  let started = 0;
  // Of a time-out of 40 s, the last 10 are for winding down.
  const slowFromTheTenth = async (request) => {
    started ||= Date.now();
    if (isRewrite(w)(request) && ++seen > 10) await w.api.sleep(Math.max(0, started + 30_100 - Date.now()));
  };
  const first = await w.ship(next, { flags: ["--timeout=40s", "--concurrency=1"], intercept: slowFromTheTenth });
  expect(first.found("migration-unfinished")).toHaveLength(1);
  expect((await w.live()).status.storedVersions).toEqual(["v1beta1", "v1"]);
  const second = await w.ship(next);
  expect(second.writes.filter(isRewrite(w))).toHaveLength(60 - seen);
  expect([await w.storedIn(), (await w.live()).status.storedVersions]).toEqual([["v1"], ["v1"]]);
});

scenario(
  "storedVersions is not trimmed on the strength of a rewrite during which storage was switched back",
  async (w) => {
    await w.ship(w.crd({ versions: ["v1beta1"] }));
    await w.putMany(3, () => ({}), "v1beta1");
    let seen = 0;
    const intercept = async (request) => {
      if (!isRewrite(w)(request) || ++seen !== 3) return;
      await w.install(w.crd({ versions: ["v1", "v1beta1"] }), "argocd-controller");
      await w.api.sleep(1_000);
      await w.patch("w0000", { spec: { size: 1 } });
      await w.install(w.crd({ versions: ["v1", "v1beta1"], storage: "v1" }), "argocd-controller");
    };
    await w.ship(w.crd({ versions: ["v1", "v1beta1"], storage: "v1" }), { flags: ["--concurrency=1"], intercept });
    expect([await w.storedIn(), (await w.live()).status.storedVersions]).toEqual([["v1"], ["v1"]]);
  },
);

scenario("an object that an earlier trim left behind is found, and rewritten", async (w) => {
  await w.install(w.crd({ versions: ["v1beta1"] }));
  await w.api.request({
    method: "POST",
    path: w.path(undefined, "v1beta1"),
    body: w.manifest("a", { size: 1 }, { version: "v1beta1" }),
  });
  await w.patch("a", { metadata: { managedFields: [{}] } }, { version: "v1beta1" });
  await w.install(w.crd({ versions: ["v1beta1", "v1"] }));
  await w.api.mergePatch(`${crdPath(w.name)}/status`, { status: { storedVersions: ["v1"] } });
  await w.ship(w.crd());
  expect([await w.storedIn(), await w.served(), (await w.get("a")).spec]).toEqual([["v1"], ["v1"], { size: 1 }]);
});

scenario("post takes nothing away until the operator has rolled out, and waits for no DaemonSet", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  const labels = { "app.kubernetes.io/instance": "main" };
  const spec = {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [{ name: "a", image: "a" }] } },
  };
  const apps = `/apis/apps/v1/namespaces/${w.namespace}`;
  for (const plural of ["deployments", "daemonsets"]) {
    await w.api.request({
      method: "POST",
      path: `${apps}/${plural}`,
      body: { metadata: { name: "operator", labels }, spec },
    });
  }
  const stuck = await w.ship(w.crd(), { flags: ["--timeout=28s"], exits: 3 });
  expect(stuck.findings.at(-1)).toMatchObject({
    code: "wait-timed-out",
    message: expect.stringContaining("Deployment operator"),
  });
  expect((await w.live()).status.storedVersions).toEqual(["v1beta1"]);

  let polls = 0;
  const intercept = async ({ url, isWrite }) => {
    if (isWrite && url.includes("customresourcedefinitions")) expect(polls).toBeGreaterThanOrEqual(3);
    if (!url.includes("/deployments") || ++polls !== 3) return;
    const status = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
    await w.api.mergePatch(`${apps}/deployments/operator/status`, { status });
  };
  await w.ship(w.crd(), { phase: "post", intercept });
  expect(await w.served()).toEqual(["v1"]);
});
