import { beforeAll, expect, test } from "@jest/globals";
import { Application, argoVersion, useArgoCd, type ApplicationOptions } from "../../support/argocd.js";
import { crdlift, exited } from "../../support/cli.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { slowTest } from "../../support/full.js";
import {
  earlierChart,
  hookTemplate,
  operatorChart,
  operatorTemplate,
  Widgets,
  writeChart,
} from "../../support/helm-charts.js";
import { corpusObjects, prometheusChart } from "../../support/helm-corpus.js";
import { useLab, waitFor } from "../../support/lab.js";

const lab = useLab();

const MODES: [string, ApplicationOptions][] = [
  ["no-options", {}],
  ["server-side-apply", { syncOptions: ["ServerSideApply=true"] }],
  ["server-side-diff", { compareOptions: "ServerSideDiff=true" }],
];

// Argo CD reads the cluster's schemas when it starts, and may miss one that is published later.
beforeAll(async () => {
  const kinds = MODES.flatMap(([id]) => [new Widgets(id), new Widgets(`${id}-alone`)]);
  for (const widgets of kinds) await lab.apply(widgets.crd(["size"]));
  await waitFor("the schemas to be published", async () => {
    const { stdout } = await lab.kubectl(["get", "--raw=/openapi/v2"]);
    return kinds.every(({ group }) => stdout.includes(`/apis/${group}/`));
  });
});
useArgoCd(lab);

const own = (widgets: Widgets) => lab.get(widgets.name, "own", "-n", widgets.id);
const uidsOf = async (widgets: Widgets) =>
  [await lab.get("crd", widgets.name), await own(widgets)].map(({ metadata }) => metadata.uid);

const plain = (widgets: Widgets, spec: object, folder = "crds"): string =>
  writeChart({
    crdlift: false,
    files: {
      [`${folder}/widgets.yaml`]: widgets.crd(Object.keys(spec)),
      "templates/own.yaml": widgets.object("own", spec),
      "templates/operator.yaml": operatorTemplate("operator:1"),
    },
  });

const lifted = (widgets: Widgets, version: string, spec: object, files: object = {}): string =>
  writeChart({
    version,
    files: {
      "crdlift/crds/widgets.yaml": widgets.crd(Object.keys(spec)),
      "crdlift/resources/own.yaml": widgets.object("own", spec),
      "templates/operator.yaml": operatorTemplate(`operator:${version}`),
      ...files,
    },
  });

test.concurrent.each(MODES)("%s: one commit brings a CRD, a resource of it and a field", async (id, options) => {
  const [app, widgets, gadgets] = [new Application(lab, id, options), new Widgets(id), new Widgets(id, "Gadget")];
  await app.deploy(plain(widgets, { size: "1" }));
  const before = await uidsOf(widgets);

  const files = {
    "crdlift/crds/g.yaml": gadgets.crd(["a"]),
    "crdlift/resources/g.yaml": gadgets.object("own", { a: "1" }),
  };
  await app.deploy(lifted(widgets, "2.0.0", { size: "1", psa: "strict" }, files));
  expect(await uidsOf(widgets)).toEqual(before);
  expect((await own(widgets)).spec).toEqual({ size: "1", psa: "strict" });
  expect((await own(gadgets)).spec).toEqual({ a: "1" });
});

test.concurrent.each(MODES.slice(1))("%s: without crdlift, the new field stops the sync", async (mode, options) => {
  const [app, widgets] = [new Application(lab, `${mode}-alone`, options), new Widgets(`${mode}-alone`)];
  await app.deploy(plain(widgets, { size: "1" }));
  await app.commit(plain(widgets, { size: "1", psa: "strict" }));
  const { conditions } = await app.until("an error", (status) => status.conditions?.length);
  expect(conditions[0].message).toContain(".spec.psa: field not declared in schema");
  expect((await own(widgets)).spec).toEqual({ size: "1" });
});

test.concurrent("a first sync in an empty namespace runs in order, and a second writes no CRD", async () => {
  const [app, widgets] = [new Application(lab, "first"), new Widgets("first")];
  const chart = lifted(
    widgets,
    "1.0.0",
    { size: "1" },
    { "templates/hook.yaml": hookTemplate("pre-upgrade", 0, "hook:1") },
  );
  const { resources } = (await app.deploy(chart)).operationState.syncResult;
  const workloads = resources.filter(({ kind }) => ["Job", "Deployment"].includes(kind)).map(({ name }) => name);
  expect(workloads).toEqual(["first-crdlift-pre", "own-hook", "operator", "first-crdlift-post"]);

  const before = [await lab.get("crd", widgets.name), await own(widgets)];
  await app.sync();
  expect([await lab.get("crd", widgets.name), await own(widgets)]).toEqual(before);
});

test.concurrent("a CRD that leaves templates/ is not pruned, and deleting the Application keeps it", async () => {
  const [app, widgets] = [new Application(lab, "pruning"), new Widgets("pruning")];
  await app.deploy(plain(widgets, { size: "1" }, "templates"));
  await lab.apply(widgets.object("mine", { size: "3" }), app.name);
  const before = await uidsOf(widgets);
  await app.deploy(lifted(widgets, "2.0.0", { size: "1" }));
  expect(await uidsOf(widgets)).toEqual(before);

  await app.delete();
  const left = async () => (await lab.get(widgets.name, "-A")).items.map(({ metadata }) => metadata.name);
  if (argoVersion === "argocd2") {
    // It runs no pre-delete hook.
    expect(await left()).toEqual(["mine", "own"]);
    exited(0, await crdlift(lab, ["uninstall", "--release", app.name, "--namespace", app.name]));
  }
  expect(await left()).toEqual(["mine"]);
  expect((await lab.get("crd", widgets.name)).metadata.uid).toBe(before[0]);
});

slowTest("a change to CRDs and resources alone syncs, and reverting it loses nothing", async () => {
  const [app, widgets] = [new Application(lab, "revert", MODES[1][1]), new Widgets("revert")];
  const operator = { "templates/operator.yaml": operatorTemplate("operator:1") };
  const first = lifted(widgets, "1.0.0", { size: "1" }, operator);
  await app.deploy(first);
  await lab.apply(widgets.object("mine", { size: "3" }), app.name);
  const mine = async () => (await lab.get(widgets.name, "mine", "-n", app.name)).spec;

  const rename = { "crdlift/migrations/1.yaml": widgets.move("spec.size", "spec.capacity") };
  await app.deploy(lifted(widgets, "2.0.0", { capacity: "2" }, { ...operator, ...rename }));
  expect(await mine()).toEqual({ capacity: "3" });

  await app.deploy(first);
  expect(await mine()).toMatchObject({ size: "3" });
  expect((await own(widgets)).spec.size).toBe("1");
});

test.concurrent("a refusal's reason shows in the Application's status, and the hook keeps no permissions", async () => {
  const [app, widgets] = [new Application(lab, "refused"), new Widgets("refused")];
  await app.deploy(plain(widgets, { size: "1" }));
  await lab.apply(widgets.object("mine", { size: "too long" }), app.name);
  const stricter = widgets.crd(["size"]);
  Object.assign(stricter.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.size, { maxLength: 2 });
  const chart = lifted(widgets, "2.0.0", { size: "1" }, { "crdlift/crds/widgets.yaml": stricter });
  await app.commit(chart);

  const { operationState } = await app.finished();
  expect(operationState.phase).toBe("Failed");
  const query = 'jsonpath={.status.operationState.syncResult.resources[?(@.kind=="Pod")].message}';
  const { stdout: messages } = await lab.kubectl(["get", "application", app.name, "-n", "argocd", "-o", query]);
  expect(messages).toContain("object-invalid");
  expect(messages).toContain("refused/mine");
  expect(
    (await lab.get("rolebindings,clusterrolebindings", "-A", "-l", "app.kubernetes.io/instance=refused")).items,
  ).toEqual([]);

  await lab.apply(widgets.object("mine", { size: "2" }), app.name);
  await app.sync();
  expect((await lab.get("crd", widgets.name)).spec.versions).toEqual(stricter.spec.versions);
});

slowTest("the operator's chart replaces its earlier release", async () => {
  const app = new Application(lab, "gpu", MODES[1][1]);
  await app.deploy(earlierChart);
  const { uid } = (await lab.get("gpupolicy", "gpu.gpu")).metadata;
  await app.deploy(operatorChart);
  expect(await lab.get("gpupolicy", "gpu.gpu")).toMatchObject({
    metadata: { uid },
    spec: { settings: { migStrategy: "none" } },
  });
  expect((await lab.get("gpunodepools")).items).toHaveLength(1);
  expect((await lab.get("crd", "gpupolicies.gpu.crdlift.dev")).status.storedVersions).toEqual(["v1"]);
});

describeWithCorpus("prometheus-operator's CRDs", () => {
  slowTest("install and upgrade with client-side apply", async () => {
    const app = new Application(lab, "prometheus");
    await app.deploy(await prometheusChart("v0.84.1", "packed"));
    await lab.kubectl(["create", "-f", "-"], { input: corpusObjects("prometheus-operator", "v0.84.1") });
    await app.deploy(await prometheusChart("v0.93.0", "packed"));
    const { annotations } = (await lab.get("crd", "prometheuses.monitoring.coreos.com")).metadata;
    expect(annotations["operator.prometheus.io/version"]).toBe("0.93.0");
    expect((await lab.get("prometheuses", "-A")).items).toHaveLength(6);
  });
});
