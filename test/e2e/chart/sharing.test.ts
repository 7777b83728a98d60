import { expect } from "@jest/globals";
import { Widgets, writeChart } from "../../support/helm-charts.js";
import { HelmRelease, outputOf, slowTestOnHelm, testOnHelm } from "../../support/helm.js";
import { useLab } from "../../support/lab.js";

const lab = useLab();

const neighbourOf = ({ version, name }: HelmRelease, as = `${name}-b`) =>
  new HelmRelease(lab, version, as, `${name}-b`);
const exists = async (crd: string) => (await lab.kubectl(["get", "crd", crd], { allowFailure: true })).code === 0;
const chartOf = (widgets: Widgets, version: string, fields: string[], versions?: string[]): string =>
  writeChart({
    version,
    files: {
      "crdlift/crds/widgets.yaml": widgets.crd(fields, versions),
      "crdlift/resources/own.yaml": widgets.object("own", { [fields.at(-1)!]: "set" }, versions?.at(-1)),
    },
  });

testOnHelm(lab, "a version that another release names stays served", async (a, widgets) => {
  const b = neighbourOf(a);
  const tenant = (size: string) =>
    writeChart({
      name: "tenant",
      crdlift: false,
      files: { "templates/w.yaml": widgets.object("w", { size }, "v1beta1") },
    });
  await a.install(chartOf(widgets, "1.0.0", ["size"], ["v1beta1"]));
  await b.install(tenant("1"));

  const output = outputOf(await a.upgrade(chartOf(widgets, "2.0.0", ["size"], ["v1"])));
  expect(output).toContain("version-in-use");
  expect(output).toContain(b.name);
  expect(await lab.servedVersions(widgets.name)).toEqual(["v1", "v1beta1"]);
  await b.upgrade(tenant("2"));
  expect((await b.get(widgets.name, "w")).spec).toEqual({ size: "2" });
});

slowTestOnHelm(lab, "an old copy does not overwrite a new one", async (a, widgets) => {
  const b = neighbourOf(a);
  await a.install(chartOf(widgets, "2.0.0", ["size", "spare", "colour"]));
  const { spec } = await lab.get("crd", widgets.name);

  const output = outputOf(await b.install(chartOf(widgets, "1.0.0", ["size"])));
  expect(output).toContain("newer-installed");
  expect(output).toContain(`${a.namespace}/${a.name}`);
  expect((await lab.get("crd", widgets.name)).spec).toEqual(spec);
  expect((await a.get(widgets.name, "own")).spec).toEqual({ colour: "set" });
});

slowTestOnHelm(lab, "one chart in two namespaces: the newer wins, and one can be uninstalled", async (a, widgets) => {
  const b = neighbourOf(a, a.name);
  await a.install(chartOf(widgets, "1.0.0", ["size"]));
  await b.install(chartOf(widgets, "2.0.0", ["size", "colour"]), "--set=crdlift.deleteCrds=true");
  expect((await b.get(widgets.name, "own")).spec).toEqual({ colour: "set" });
  const own = await a.get(widgets.name, "own");

  await b.uninstall();
  expect((await lab.get(widgets.name, "-A")).items).toEqual([own]);
  await a.upgrade(chartOf(widgets, "2.0.0", ["size", "colour"]));
  expect((await a.get(widgets.name, "own")).spec).toEqual({ colour: "set" });
});

for (const deleteCrds of [false, true]) {
  slowTestOnHelm(lab, `uninstall with deleteCrds=${deleteCrds} keeps a user's object`, async (release, widgets) => {
    const gadgets = new Widgets(release.name, "Gadget");
    const files = {
      "crdlift/crds/widgets.yaml": widgets.crd(["size"]),
      "crdlift/crds/gadgets.yaml": gadgets.crd(["size"]),
      "crdlift/resources/widget.yaml": widgets.object("own", {}),
      "crdlift/resources/gadget.yaml": gadgets.object("own", {}),
    };
    await release.install(writeChart({ files }), `--set=crdlift.deleteCrds=${deleteCrds}`);
    await lab.apply(widgets.object("by-hand", { size: "1" }), release.namespace);

    const output = outputOf(await release.uninstall());
    expect(output).toContain(widgets.name);
    expect(output).toContain("by-hand");
    expect((await lab.get(widgets.name, "-A")).items).toMatchObject([{ metadata: { name: "by-hand" } }]);
    expect((await lab.get("crd", widgets.name)).metadata.deletionTimestamp).toBeUndefined();
    expect(await exists(gadgets.name)).toBe(!deleteCrds);
  });
}

testOnHelm(lab, "a CRD that the chart dropped goes once it is listed as retired", async (release, widgets) => {
  const gadgets = new Widgets(release.name, "Gadget");
  const files = { "crdlift/crds/widgets.yaml": widgets.crd(["size"]) };
  const dropped = { "crds/gadgets.yaml": gadgets.crd(["size"]), "crdlift/resources/g.yaml": gadgets.object("own", {}) };
  await release.install(writeChart({ files: { ...files, ...dropped } }));

  const chart = writeChart({ version: "2.0.0", files });
  expect(outputOf(await release.upgrade(chart))).toContain("crdlift.retired");
  expect(await exists(gadgets.name)).toBe(true);
  await release.upgrade(chart, `--set=crdlift.retired={${gadgets.name}}`);
  expect(await exists(gadgets.name)).toBe(false);
});
