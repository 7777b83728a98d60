import { beforeAll, expect } from "@jest/globals";
import { hookTemplate, operatorTemplate, writeChart, type ChartSpec, type Widgets } from "../../support/helm-charts.js";
import { outputOf, slowTestOnHelm, testOnHelm, type HelmRelease } from "../../support/helm.js";
import { useLab, waitFor } from "../../support/lab.js";

const lab = useLab();
beforeAll(() => lab.failImage({ image: "broken:1" }));

const first = (widgets: Widgets): string =>
  writeChart({
    files: {
      "crdlift/crds/widgets.yaml": widgets.crd(["size"], ["v1alpha1"]),
      "crdlift/resources/own.yaml": widgets.object("own", { size: "first" }, "v1alpha1"),
      "templates/operator.yaml": operatorTemplate("operator:1"),
    },
  });

/** Swaps the only version, renames a field and adds one. */
const second = (widgets: Widgets, files: ChartSpec["files"] = {}): string =>
  writeChart({
    version: "2.0.0",
    files: {
      "crdlift/crds/widgets.yaml": widgets.crd(["capacity", "colour"], ["v1beta1"]),
      "crdlift/migrations/1.yaml": widgets.move("spec.size", "spec.capacity"),
      "crdlift/resources/own.yaml": widgets.object("own", { capacity: "second" }, "v1beta1"),
      "templates/operator.yaml": operatorTemplate("operator:2"),
      "values.yaml": { crdlift: { retired: [`${widgets.name}/v1alpha1`] } },
      ...files,
    },
  });

/** Installs the first chart, adds a user's object, and gives a check that the first operator can work again. */
async function installFirst(release: HelmRelease, widgets: Widgets) {
  await release.install(first(widgets));
  await lab.apply(widgets.object("mine", { size: "3" }, "v1alpha1"), release.namespace);
  const read = async () => (await lab.get(`widgets.v1alpha1.${widgets.group}`, "-n", release.namespace)).items;
  const [mine, own] = (await read()).map(({ metadata: { uid } }) => ({ uid }));
  return async (spec: object = { size: "3" }) => {
    expect(await release.status()).toBe("deployed");
    expect(await read()).toMatchObject([
      { metadata: mine, spec },
      { metadata: own, spec: { size: "first" } },
    ]);
    expect((await release.get("deployment", "operator")).spec.template.spec.containers[0].image).toBe("operator:1");
  };
}

testOnHelm(lab, "a rollback meets a newer stored version, and runs a migration backwards", async (release, widgets) => {
  const expectFirst = await installFirst(release, widgets);
  await release.upgrade(second(widgets));
  expect((await lab.get("crd", widgets.name)).status.storedVersions).toEqual(["v1beta1"]);
  expect((await release.get(widgets.name, "mine")).spec).toEqual({ capacity: "3" });
  await lab.apply(widgets.object("mine", { capacity: "4", colour: "red" }, "v1beta1"), release.namespace);

  await release.rollback(1);
  await expectFirst({ size: "4", colour: "red" });
  expect(await lab.servedVersions(widgets.name)).toEqual(["v1alpha1", "v1beta1"]);

  const patch = ["patch", `widgets.v1alpha1.${widgets.group}`, "mine", "--type=merge", '-p={"spec":{"size":"5"}}'];
  await lab.kubectl([...patch, "-n", release.namespace]);
  await release.rollback(2);
  expect((await release.get(widgets.name, "mine")).spec).toEqual({ capacity: "5", colour: "red" });
  expect((await release.get(widgets.name, "own")).spec).toEqual({ capacity: "second" });
});

slowTestOnHelm(lab, "an atomic upgrade that is refused changes no CRD, and says why", async (release, widgets) => {
  const expectFirst = await installFirst(release, widgets);
  const before = (await lab.get("crd", widgets.name)).spec;
  const stricter = widgets.crd(["capacity"], ["v1beta1"]);
  Object.assign(stricter.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.capacity, { minLength: 2 });
  const output = await release.failedUpgrade(
    second(widgets, { "crdlift/crds/widgets.yaml": stricter }),
    release.atomic,
  );
  expect(output).toContain("object-invalid");
  expect(output).toContain(`${release.namespace}/mine`);
  expect((await lab.get("crd", widgets.name)).spec).toEqual(before);
  await expectFirst();
});

for (const [point, event, weight] of [
  ["after the pre hook", "pre-upgrade", 0],
  ["after the rollout", "post-upgrade", -200],
  ["after the post hook", "post-upgrade", 0],
] as const) {
  slowTestOnHelm(lab, `an atomic upgrade that fails ${point} goes back`, async (release, widgets) => {
    const expectFirst = await installFirst(release, widgets);
    const chart = second(widgets, { "templates/hook.yaml": hookTemplate(event, weight, "broken:1") });
    expect(await release.failedUpgrade(chart, release.atomic)).toContain("has been rolled back");
    await expectFirst();
  });
}

testOnHelm(
  lab,
  "an atomic upgrade cut off after the storage switch goes back, then forward",
  async (release, widgets) => {
    const expectFirst = await installFirst(release, widgets);
    const failed = release.failedUpgrade(second(widgets), release.atomic, "--set=crdlift.settle=3m");
    const switched = async () => (await lab.get("crd", widgets.name)).status.storedVersions.includes("v1beta1");
    await waitFor("the storage switch", switched, { intervalMs: 1_000 });
    const deadline = '-p={"spec":{"activeDeadlineSeconds":1}}';
    await lab.kubectl(["patch", "job", `${release.name}-crdlift-post`, "-n", release.namespace, deadline]);
    expect(await failed).toContain("has been rolled back");
    await expectFirst();

    await release.upgrade(second(widgets));
    expect((await release.get(widgets.name, "mine")).spec).toEqual({ capacity: "3" });
    expect((await lab.get("crd", widgets.name)).status.storedVersions).toEqual(["v1beta1"]);
  },
);

testOnHelm(
  lab,
  "a rollback whose hook can do nothing fails, with a command that leaves pending-rollback",
  async (release, widgets) => {
    const files = { "crdlift/crds/widgets.yaml": widgets.crd(["size"]) };
    const mistyped = "--set=crdlift.extraArgs={--no-such-flag}";
    await release.install(writeChart({ files }), mistyped, "--no-hooks");
    await release.upgrade(writeChart({ files }));
    const failed = await release.helm(["rollback", release.name, "1"], true);
    const [, wayOut] = /helm (rollback \S+ \d+ --no-hooks)/.exec(outputOf(failed)) ?? [];
    expect([failed.code, wayOut]).toEqual([1, `rollback ${release.name} 2 --no-hooks`]);
    await release.helm(wayOut.split(" "));
    expect(await release.status()).toBe("deployed");
  },
);
