import { beforeAll, expect } from "@jest/globals";
import { hookTemplate, writeChart, type ChartSpec, type Widgets } from "../../support/helm-charts.js";
import { slowTestOnHelm, testOnHelm, type HelmRelease } from "../../support/helm.js";
import { useLab } from "../../support/lab.js";

const lab = useLab();
beforeAll(() => lab.failImage({ image: "broken:1" }));

/** A chart with no crdlift: its CRD in crds/, its resource in templates/. */
const plain = (widgets: Widgets, size: string): string =>
  writeChart({
    crdlift: false,
    files: { "crds/widgets.yaml": widgets.crd(["size"]), "templates/own.yaml": widgets.object("own", { size }) },
  });

const lifted = (widgets: Widgets, files: ChartSpec["files"] = {}): string =>
  writeChart({
    version: "2.0.0",
    files: {
      "crdlift/crds/widgets.yaml": widgets.crd(["size", "colour"]),
      "crdlift/resources/own.yaml": widgets.object("own", { size: "2", colour: "red" }),
      ...files,
    },
  });

/** Adds a user's object, and gives a check that it, the CRD and every other object are still the same ones. */
async function remember(release: HelmRelease, widgets: Widgets): Promise<() => Promise<void>> {
  await lab.apply(widgets.object("mine", { size: "3" }), release.namespace);
  const uids = async () =>
    [await lab.get("crd", widgets.name), ...(await lab.get(widgets.name, "-A")).items].map(
      ({ metadata }) => metadata.uid,
    );
  const before = await uids();
  return async () => {
    expect(await uids()).toEqual(before);
    expect((await release.get(widgets.name, "mine")).spec).toEqual({ size: "3" });
  };
}

testOnHelm(lab, "a CRD that leaves templates/ keeps its UID and its objects", async (release, widgets) => {
  await release.install(writeChart({ crdlift: false, files: { "templates/crd.yaml": widgets.crd(["size"]) } }));
  await lab.kubectl(["wait", "--for=condition=Established", `crd/${widgets.name}`]);
  const expectSameObjects = await remember(release, widgets);
  await release.upgrade(lifted(widgets, { "crdlift/resources/own.yaml": "" }));
  await expectSameObjects();
  await release.uninstall();
  await expectSameObjects();
});

testOnHelm(
  lab,
  "a resource goes back to templates/, and then crdlift is removed for good",
  async (release, widgets) => {
    await release.install(lifted(widgets));
    const expectSameObjects = await remember(release, widgets);
    const own = widgets.object("own", { size: "4" });
    await release.upgrade(lifted(widgets, { "crdlift/resources/own.yaml": "", "templates/own.yaml": own }));
    await expectSameObjects();
    const { spec, metadata } = await release.get(widgets.name, "own");
    expect(spec).toEqual({ size: "4" });
    expect(Object.keys(metadata.annotations)).toEqual(["meta.helm.sh/release-name", "meta.helm.sh/release-namespace"]);

    await release.upgrade(plain(widgets, "5"));
    await expectSameObjects();
    expect((await release.get(widgets.name, "own")).spec).toEqual({ size: "5" });
  },
);

const HELM_3_COMPLAINT = 'no Widget with the name "own" found';

testOnHelm(
  lab,
  "a first adoption that fails under --atomic loses nothing, and can be tried again",
  async (release, widgets) => {
    await release.install(plain(widgets, "1"));
    const expectSameObjects = await remember(release, widgets);
    const chart = lifted(widgets, { "templates/hook.yaml": hookTemplate("post-upgrade", 0, "broken:1") });
    const output = await release.failedUpgrade(chart, release.atomic);
    expect(output).toContain(release.version === "helm3" ? HELM_3_COMPLAINT : "has been rolled back");
    expect(await release.status()).toBe(release.version === "helm3" ? "failed" : "deployed");
    await expectSameObjects();

    await release.upgrade(lifted(widgets));
    await expectSameObjects();
    expect((await release.get(widgets.name, "own")).spec).toEqual({ size: "2", colour: "red" });
  },
);

slowTestOnHelm(lab, "a release can go back to a revision from before crdlift", async (release, widgets) => {
  await release.install(plain(widgets, "1"));
  const expectSameObjects = await remember(release, widgets);
  await release.upgrade(lifted(widgets));

  if (release.version === "helm3") await expect(release.rollback(1)).rejects.toThrow(HELM_3_COMPLAINT);
  await release.rollback(1);
  if (release.version === "helm3") {
    expect((await release.get(widgets.name, "own")).spec).toEqual({ size: "2", colour: "red" });
    const { stdout: input } = await release.helm(["get", "manifest", release.name]);
    const apply = ["apply", "--server-side", "--field-manager=helm", "--force-conflicts", "-f", "-"];
    await lab.kubectl([...apply, "-n", release.namespace], { input });
  }
  expect((await release.get(widgets.name, "own")).spec).toEqual({ size: "1" });

  await release.upgrade(plain(widgets, "5"));
  await expectSameObjects();
  expect((await release.get(widgets.name, "own")).spec).toEqual({ size: "5" });
});
