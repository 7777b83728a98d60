import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { stringify } from "yaml";
import { libraryChart, operatorChart, scratchFolder, Widgets, writeChart } from "../../support/helm-charts.js";
import { HelmRelease, render, testOnHelm } from "../../support/helm.js";
import { useLab } from "../../support/lab.js";

const lab = useLab();

testOnHelm(lab, "a stale CRD that no release owns is brought up to date", async (release, widgets) => {
  await lab.apply(widgets.crd(["size"]));
  const files = {
    "crdlift/crds/widgets.yaml": widgets.crd(["size", "colour"]),
    "templates/w.yaml": widgets.object("templated", { colour: "red" }),
    "crdlift/resources/w.yaml": widgets.object("carried", { colour: "blue" }),
  };
  await release.install(writeChart({ files }));
  expect((await release.get(widgets.name, "templated")).spec).toEqual({ colour: "red" });
  expect((await release.get(widgets.name, "carried")).spec).toEqual({ colour: "blue" });
});

test.concurrent("a 600 KB CRD installs, and every rendered object can be applied client-side", async () => {
  const widgets = new Widgets("large");
  const crd = widgets.crd(Array.from({ length: 600 }, (_, index) => `field${index}`));
  for (const field of Object.values(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties)) {
    Object.assign(field, { description: 'A "quoted" <word> & more. '.repeat(40) });
  }
  expect(JSON.stringify(crd).length).toBeGreaterThan(600_000);
  const chart = writeChart({ files: { "crdlift/crds/widgets.yaml": crd } });
  await new HelmRelease(lab, "helm3", "large").install(chart);
  const live = await lab.get("crd", widgets.name);
  expect(live.spec.versions).toEqual(crd.spec.versions);
  expect(Object.keys(live.metadata.annotations)).not.toContain("kubectl.kubernetes.io/last-applied-configuration");

  await lab.kubectl(["create", "namespace", "apps"]);
  await lab.kubectl(["create", "serviceaccount", "demo-crdlift-doctor", "-n", "apps"]);
  const objects = await render(chart);
  const input = objects.map((object) => JSON.stringify(object)).join("\n");
  const { stdout } = await lab.kubectl(["apply", "--dry-run=server", "-f", "-"], { input });
  expect(stdout.trim().split("\n")).toHaveLength(objects.length);
});

test.concurrent("every pod of the packaged chart is admitted under `restricted` and a quota", async () => {
  const release = new HelmRelease(lab, "helm3", "strict");
  await lab.kubectl(["create", "namespace", "strict"]);
  await lab.kubectl(["label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted"]);
  const hard = "--hard=requests.cpu=4,requests.memory=4Gi,limits.cpu=20,limits.memory=20Gi";
  await lab.kubectl(["create", "quota", "all", "-n", "strict", hard]);
  await lab.kubectl(["wait", "quota/all", "-n", "strict", "--for=jsonpath={.status.used}", "--timeout=2m"]);
  const refused = await lab.kubectl(["run", "plain", "--image=plain:1", "-n", "strict"], { allowFailure: true });
  expect(refused.stderr).toContain("violates PodSecurity");

  const folder = scratchFolder();
  const { stdout } = await release.helm(["package", operatorChart, "--destination", folder]);
  await release.install(stdout.slice(stdout.indexOf(folder)).trim(), "--wait");
  await release.helm(["test", "strict"]);
  await release.rollback(1);
  expect((await lab.get("gpupolicy", "strict.strict")).status.conditions).toContainEqual(
    expect.objectContaining({ type: "Reconciled", status: "True" }),
  );
  await release.uninstall();
});

testOnHelm(
  lab,
  "a chart that depends on the packaged library carries any kind, in its phase",
  async (release, widgets) => {
    const early = {
      ...widgets.object("early", {}),
      metadata: { name: "early", annotations: { "crdlift.dev/phase": "pre" } },
    };
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "key" },
      stringData: { key: "{{ .Release.Name }}" },
    };
    const chart = writeChart({
      files: {
        "crdlift/crds/widgets.yaml": widgets.crd(["size"]),
        "crdlift/resources/all.yaml": [early, widgets.object("late", {}), secret]
          .map((o) => stringify(o))
          .join("---\n"),
        "templates/plain.yaml": { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "plain" } },
      },
    });
    rmSync(join(chart, "charts/crdlift"), { recursive: true });
    await release.helm(["package", libraryChart, "--destination", join(chart, "charts")]);
    await release.install(chart);
    const order = [
      [widgets.name, "early"],
      ["configmap", "plain"],
      [widgets.name, "late"],
    ];
    const written = await Promise.all(
      order.map(async ([kind, name]) => +(await release.get(kind, name)).metadata.resourceVersion),
    );
    expect(written).toEqual(written.toSorted((a, b) => a - b));
    expect(atob((await release.get("secret", "key")).data.key)).toBe(release.name);
  },
);
