import { expect, test } from "@jest/globals";
import { Widgets, writeChart } from "../../support/helm-charts.js";
import { HelmRelease, outputOf, render } from "../../support/helm.js";
import { useLab } from "../../support/lab.js";

const lab = useLab();
const chartOf = (widgets: Widgets, carried: string[], crd = widgets.crd(["size"])) =>
  writeChart({
    files: {
      "crdlift/crds/widgets.yaml": crd,
      ...Object.fromEntries(carried.map((name) => [`crdlift/resources/${name}.yaml`, widgets.object(name, {})])),
    },
  });

test.concurrent("neither hook can delete a user's object, its CRD, or another's ConfigMap or Lease", async () => {
  const widgets = new Widgets("roles");
  for (const namespace of ["apps", "tenant"]) await lab.kubectl(["create", "namespace", namespace]);
  const items = (await render(chartOf(widgets, ["own"]))).filter(({ kind }) => /Role|ServiceAccount/.test(kind));
  const lease = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { name: "theirs" } };
  const configMap = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "theirs" } };
  await lab.apply(
    { apiVersion: "v1", kind: "List", items: [...items, lease, configMap, widgets.crd(["size"])] },
    "apps",
  );
  await lab.kubectl(["wait", "--for=condition=Established", `crd/${widgets.name}`]);
  await lab.apply(
    { apiVersion: "v1", kind: "List", items: ["own", "theirs"].map((name) => widgets.object(name, {})) },
    "apps",
  );
  await lab.apply(widgets.object("own", {}), "tenant");

  for (const account of ["demo-crdlift", "demo-crdlift-uninstall"]) {
    const env = { KUBECONFIG: await lab.kubeconfigFor("apps", account) };
    const remove = (path: string) =>
      lab.kubectl(["delete", "--raw", `${path}?dryRun=All`], { env, allowFailure: true });
    const objects = (namespace: string) => `/apis/${widgets.group}/v1/namespaces/${namespace}/widgets`;
    for (const path of [
      `${objects("apps")}/theirs`,
      `${objects("tenant")}/own`,
      objects("tenant"),
      `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${widgets.name}`,
      "/api/v1/namespaces/apps/configmaps/theirs",
      "/apis/coordination.k8s.io/v1/namespaces/apps/leases/theirs",
    ])
      expect((await remove(path)).stderr).toContain("Forbidden");
    expect((await remove(`${objects("apps")}/own`)).code).toBe(0);
  }
});

test.concurrent(
  "a carried resource that leaves is deleted by name, or stays with the command to remove it",
  async () => {
    const [release, widgets] = [new HelmRelease(lab, "helm3", "leaving"), new Widgets("leaving")];
    const names = async () => (await lab.get(widgets.name, "-n", "leaving")).items.map(({ metadata }) => metadata.name);
    await release.install(chartOf(widgets, ["first"]));
    await release.upgrade(chartOf(widgets, ["second"]));
    expect(await names()).toEqual(["second"]);

    // The first revision's role was made before anybody knew of the second's resource.
    const [, command] = /kubectl (delete .*)/.exec(outputOf(await release.rollback(1)))!;
    expect(await names()).toEqual(["first", "second"]);
    await release.uninstall();
    expect(await names()).toEqual(["second"]);
    await lab.kubectl(command.split(" "));
    expect(await names()).toEqual([]);
  },
);

test.concurrent("a Job's log, its Pod's status and Events hide a tenant's string, and failOn stops it", async () => {
  const [release, widgets] = [new HelmRelease(lab, "helm4", "hiding"), new Widgets("hiding")];
  await release.install(chartOf(widgets, []));
  await lab.apply(widgets.object("tenant", { size: "hunter2" }), "default");
  const strict = widgets.crd(["size"]);
  Object.assign(strict.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.size, { pattern: "^[0-9]$" });

  const output = await release.failedUpgrade(chartOf(widgets, [], strict));
  const seen = [output, await lab.get("pods,events", "-n", "hiding"), await lab.get("events", "-n", "default")];
  expect(JSON.stringify(seen[1])).toContain("(hidden)");
  expect(JSON.stringify(seen)).not.toContain("hunter2");
  expect(await release.failedUpgrade(chartOf(widgets, [], strict), "--set=crdlift.showValues=true")).toContain(
    "hunter2",
  );

  const without = chartOf(widgets, [], widgets.crd(["colour"]));
  expect(await release.failedUpgrade(without, "--set=crdlift.failOn={warning}")).toContain("field-in-use");
});
