import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "@jest/globals";
import { crdPath } from "../../hooks/src/cluster/paths.js";
import { waitFor } from "../support/lab.js";
import { integer, object, ownersOf, text, useWidgets, type Widgets } from "../support/widgets.js";
import { followRemedy } from "../support/remedy.js";

const { lab, fresh, scenario } = useWidgets();
const steps = [{ move: { from: "spec.size", to: "spec.count" } }];
const helmMarks = (w: Widgets) => ({
  annotations: { "meta.helm.sh/release-name": "main", "meta.helm.sh/release-namespace": w.namespace },
});
const PROTECTED = { "helm.sh/resource-policy": "keep", "argocd.argoproj.io/sync-options": "Prune=false" };

/** The hook's Job, as a deployer creates it. */
function createJob(w: Widgets, fieldManager: string, labels = {}) {
  const container = { name: "crdlift", image: "node", args: ["upgrade", "--release=main"] };
  const body = {
    metadata: { name: "hook", labels: { "app.kubernetes.io/name": "crdlift", ...labels } },
    spec: { template: { spec: { restartPolicy: "Never", containers: [container] } } },
  };
  return w.api.request({
    method: "POST",
    path: `/apis/batch/v1/namespaces/${w.namespace}/jobs`,
    body,
    query: { fieldManager },
  });
}

scenario("a CRD that vanishes between the phases is an error, and is not made again", async (w) => {
  await w.ship(w.crd(), { phase: "pre" });
  await w.api.request({ method: "DELETE", path: crdPath(w.name) });
  await waitFor("the CRD to go", async () => !(await w.live()));
  expect(await w.ship(w.crd(), { phase: "post", exits: 1 })).toMatchObject({
    writes: [],
    findings: [{ code: "crd-vanished" }],
  });
});

scenario("a resource that Argo CD tracks by another label is protected when it becomes carried", async (w) => {
  await w.ship(w.crd());
  await createJob(w, "argocd-controller", { "argocd.argoproj.io/instance": "team_app" });
  const labels = { "argocd.argoproj.io/instance": "team_app" };
  const { uid } = (await w.put("a", { size: 1 }, { manager: "argocd-controller", metadata: { labels } })).metadata;
  await w.put("unmarked", {}, { manager: "renamed-controller" });
  await w.ship(w.crd(), { resources: [w.manifest("a", { size: 2 }), w.manifest("unmarked", {})], phase: "pre" });
  expect((await w.get("a")).metadata).toMatchObject({ uid, annotations: PROTECTED });
  expect((await w.get("unmarked")).metadata.annotations).toMatchObject(PROTECTED);
});

scenario(
  "under Flux with no revision in sight, a version and a resource stay, and the resource is Flux's",
  async (w) => {
    await createJob(w, "helm-controller");
    await w.ship(w.crd({ versions: ["v1beta1"] }), {
      resources: [w.manifest("a", { size: 1 }, { version: "v1beta1" })],
    });
    const outcome = await w.ship(w.crd(), { resources: [] });
    expect(outcome.findings.map(({ code }) => code).sort()).toEqual(["resource-kept", "version-in-use"]);
    const item = await w.get("a");
    expect([await w.served(), ownersOf(item, "f:spec.f:size")]).toEqual([["v1", "v1beta1"], ["helm-controller"]]);
    expect(item.metadata.annotations).toEqual(helmMarks(w).annotations);
  },
);

scenario("a resource of the release's own Flux Kustomization is handed over, and another's is not", async (w) => {
  const of = (name: string) => ({
    "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
    "kustomize.toolkit.fluxcd.io/name": name,
  });
  await w.ship(w.crd());
  await createJob(w, "kustomize-controller", of("ours"));
  for (const name of ["ours", "theirs"])
    await w.put(name, {}, { manager: "kustomize-controller", metadata: { labels: of(name) } });
  const refused = await w.ship(w.crd(), { resources: [w.manifest("theirs", {})], exits: 1 });
  await w.ship(w.crd(), { resources: [w.manifest("ours", {})], phase: "pre" });
  expect([refused.findings[0].code, (await w.get("ours")).metadata.annotations]).toMatchObject([
    "resource-owned",
    { "kustomize.toolkit.fluxcd.io/prune": "disabled" },
  ]);
});

scenario("a resource that Flux has taken back keeps no field that only crdlift applied", async (w) => {
  const crd = w.crd({ spec: object({ size: integer, colour: text }) });
  await w.ship(crd, { resources: [w.manifest("a", { size: 1, colour: "red" })] });
  await w.put("a", { size: 1 }, { manager: "helm-controller", metadata: helmMarks(w) });
  await w.ship(crd, { resources: [] });
  const item = await w.get("a");
  expect([item.spec, ownersOf(item, "f:spec.f:size")]).toEqual([{ size: 1 }, ["helm-controller"]]);
});

scenario(
  "a resource with its author's Prune=false stays, and so does an empty CRD that Flux or Argo CD ships",
  async (w) => {
    const [gadgets, gizmos] = [w.crd({ plural: "gadgets" }), w.crd({ plural: "gizmos" })];
    const annotations = { "argocd.argoproj.io/sync-options": "Prune=false" };
    await w.ship([w.crd(), gadgets, gizmos], { resources: [w.manifest("a", {}, { metadata: { annotations } })] });
    await w.install(gadgets, "argocd-controller");
    await w.install(
      { ...gizmos, metadata: { ...gizmos.metadata, labels: { "kustomize.toolkit.fluxcd.io/name": "crds" } } },
      "kustomize-controller",
    );
    expect((await w.ship(w.crd(), { resources: [] })).found("crd-in-use")).toHaveLength(2);
    expect((await w.get("a")).metadata.annotations).toMatchObject(annotations);
    await w.run(["uninstall", "--delete-crds"]);
    expect([!!(await w.live("gadgets")), !!(await w.live("gizmos"))]).toEqual([true, true]);
  },
);

scenario("another team's Application that ends in this release's name keeps its version", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  const metadata = {
    annotations: { "argocd.argoproj.io/tracking-id": "team-b_main:g/Widget:ns/a" },
    labels: { "app.kubernetes.io/instance": "main" },
  };
  await w.put("a", {}, { version: "v1beta1", manager: "argocd-controller", metadata });
  expect((await w.ship(w.crd())).found("version-in-use")).toMatchObject([
    { message: expect.stringContaining("team-b_main") },
  ]);
  expect(await w.served()).toEqual(["v1", "v1beta1"]);
});

scenario("--wait-for takes a namespace, and a release with no workload says that it waits for none", async (w) => {
  await w.ship(w.crd({ versions: ["v1beta1"] }));
  let looks = 0;
  const intercept = ({ url }, child) => {
    if (url.includes("/namespaces/elsewhere/deployments/operator") && ++looks === 3) child.kill("SIGTERM");
  };
  const stuck = await w.ship(w.crd(), { flags: ["--wait-for=elsewhere/deploy/operator"], intercept, exits: 3 });
  expect([stuck.stderr, await w.served()]).toEqual([
    expect.stringContaining("operator in elsewhere"),
    ["v1", "v1beta1"],
  ]);
  expect((await w.ship(w.crd())).steps[0].description).toContain("no Deployment or StatefulSet");
});

scenario("status written with the object works until the old operator has gone, and after a rollback", async (w) => {
  const next = w.crd({ status: object({ phase: text }) });
  const old = structuredClone(next);
  delete old.spec.versions[0].subresources;
  const written = async (phase: string) => (await w.patch("a", { status: { phase } })).status?.phase === phase;
  await w.ship(old, { version: "1" });
  await w.put("a", {});
  await w.ship(next, { version: "2", phase: "pre" });
  expect(await written("bridged")).toBe(true);
  await w.ship(next, { version: "2", phase: "post" });
  expect(await written("upgraded")).toBe(false);
  await w.ship(old, { version: "1", phase: "pre", flags: ["--rollback"] });
  expect(await written("rolled back")).toBe(true);
});

scenario("a short name that is taken is refused, unless its CRD is leaving the release", async (w) => {
  const named = (plural: string, ...shortNames: string[]) => {
    const crd = w.crd({ plural });
    return { ...crd, spec: { ...crd.spec, names: { ...crd.spec.names, shortNames } } };
  };
  await w.ship([w.crd(), named("gadgets", "g")]);
  expect(await w.ship([named("widgets", "g"), named("gadgets", "g")], { exits: 1 })).toMatchObject({
    writes: [],
    findings: [{ code: "name-conflict", crd: w.name }],
  });
  await w.ship([w.crd(), named("gizmos", "g")], { phase: "pre" });
  expect((await w.live("gizmos")).status.acceptedNames.shortNames).toEqual(["g"]);
});

const TOO_LATE: Record<string, [string, (w: Widgets) => Promise<object>]> = {
  "an invalid carried ConfigMap": [
    "resource-rejected",
    async () => ({
      resources: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data: { "no spaces": "" } }],
    }),
  ],
  "an object whose namespace is gone": [
    "namespace-missing",
    async (w) => {
      const { namespace } = await fresh();
      await w.api.apply(
        w.path("a").replace(`namespaces/${w.namespace}`, `namespaces/${namespace}`),
        w.manifest("a", { size: "x" }, { metadata: { namespace } }),
      );
      const deleted = await w.api.request({ method: "DELETE", path: `/api/v1/namespaces/${namespace}` });
      await w.api.request({
        method: "PUT",
        path: `/api/v1/namespaces/${namespace}/finalize`,
        body: { ...deleted, spec: {} },
      });
      return {};
    },
  ],
  "a value too large to copy": ["object-too-large", (w) => w.put("a", { size: "x".repeat(900_000) }).then(() => ({}))],
};
for (const [name, [code, arrange]] of Object.entries(TOO_LATE)) {
  scenario(`plan and upgrade both refuse ${name}, before any write`, async (w) => {
    await w.ship(w.crd({ spec: object({ size: text }) }));
    const shipment = { ...(await arrange(w)), steps, phase: "pre", exits: 1 } as const;
    for (const command of ["plan", "upgrade"] as const) {
      const outcome = await w.ship(w.crd({ spec: object({ count: text }) }), { ...shipment, command });
      expect(outcome).toMatchObject({ writes: [], findings: [{ code, severity: "error" }] });
    }
  });
}

scenario("no older backup stands in for one whose index is cut short", async (w) => {
  const folder = join(lab.dir, w.namespace);
  const flags = [`--backup-dir=${folder}`];
  for (const maximum of [9, 8, 7]) await w.ship(w.crd({ spec: object({ size: { ...integer, maximum } }) }), { flags });
  const indexes = (await readdir(folder)).filter((name) => name.endsWith(".json")).sort();
  const newest = join(folder, indexes.at(-1)!);
  await writeFile(newest, (await readFile(newest)).subarray(0, 100));
  const refused = await w.run(["restore", "--yes", ...flags], 2);
  expect([indexes.length, refused.writes, refused.findings[0].message]).toEqual([
    2,
    [],
    expect.stringContaining("damaged"),
  ]);
});

scenario("a record that is valid JSON of the wrong shape is refused", async (w) => {
  await w.ship(w.crd());
  const sound = JSON.parse((await w.live()).metadata.annotations["crdlift.dev/record"]);
  for (const damage of [
    { migrations: [{ name: "a", steps: [{ move: 1 }] }] },
    { owners: [{ ...sound.source, appVersion: 1 }] },
  ]) {
    const annotations = { "crdlift.dev/record": JSON.stringify({ ...sound, ...damage }) };
    await w.api.mergePatch(crdPath(w.name), { metadata: { annotations } });
    expect(await w.ship(w.crd(), { exits: 1 })).toMatchObject({
      writes: [],
      findings: [{ code: "record-unreadable" }],
    });
  }
});

scenario("the command that forgets a damaged record lets the upgrade go on, and no old drop runs again", async (w) => {
  const drop = { steps: [{ drop: { path: "spec.size" } }] };
  await w.ship(w.crd(), drop);
  await w.put("a", { size: 1 });
  await w.api.mergePatch(crdPath(w.name), { metadata: { annotations: { "crdlift.dev/record": "[]" } } });
  await followRemedy(lab, (await w.ship(w.crd(), { exits: 1 })).findings[0]);
  for (const phase of ["pre", "post"] as const) await w.ship(w.crd(), { ...drop, phase });
  expect((await w.get("a")).spec).toEqual({ size: 1 });
});

scenario("bad input is exit 2 in a rollback's pre too", async (w) => {
  expect((await w.ship([], { phase: "pre", flags: ["--rollback"], exits: 2 })).findings).toMatchObject([
    { code: "bad-input" },
  ]);
});

scenario("uninstall has a preview, with its evidence, and checks its permissions first", async (w) => {
  await w.ship(w.crd(), { resources: [w.manifest("a", {})] });
  const preview = await w.run(["uninstall", "--delete-crds", "--dry-run"]);
  expect([preview.actions, preview.writes]).toEqual([["backup", "delete-resource", "record-resources", "prune"], []]);
  expect(preview.steps.at(-1)?.evidence).toEqual(["it has no other owner", "it has no objects"]);

  const rules = [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "create", "update", "patch"] }];
  const kubeconfig = await lab.kubeconfigWith(w.namespace, "careful", rules);
  const refused = await w.run(["uninstall", `--kubeconfig=${kubeconfig}`], 1);
  expect([refused.findings.at(-1)?.message, await w.secrets()]).toEqual([
    expect.stringContaining(`delete ${w.name} a`),
    [],
  ]);
});

scenario(
  "a CRD that is not final has a label, and a run that changes or refuses something leaves an Event",
  async (w) => {
    const state = async () => (await w.live()).metadata.labels?.["crdlift.dev/state"];
    await w.ship(w.crd({ spec: object({ size: integer, old: text, unused: text }) }));
    await w.put("a", { size: 9, old: "x" });
    await w.ship(w.crd({ spec: object({ size: { ...integer, maximum: 1 } }) }), { exits: 1 });
    const states = [];
    for (const phase of ["pre", "post"] as const) states.push(await w.ship(w.crd(), { phase }).then(state));
    await w.ship(w.crd());
    await w.remove("a");
    expect([...states, await w.ship(w.crd()).then(state)]).toEqual(["bridge", "kept", undefined]);
    const events = async (namespace: string) =>
      (await w.api.request({ path: `/api/v1/namespaces/${namespace}/events` })).items;
    const onCrd = (await events("default")).filter(({ involvedObject }) => involvedObject.name === w.name);
    for (const left of [await events(w.namespace), onCrd]) {
      expect(left.map(({ reason }) => reason).sort()).toEqual([...Array(4).fill("CrdsChanged"), "CrdsRefused"]);
      expect(left.find(({ type }) => type === "Warning").message).toContain("object-invalid");
    }
  },
);
