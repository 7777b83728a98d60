import { afterEach, expect, test } from "@jest/globals";
import { describeWithCorpus } from "../../support/corpus.js";
import { slowTest } from "../../support/full.js";
import { writeChart } from "../../support/helm-charts.js";
import { corpusCrds, corpusObjects, prometheusChart } from "../../support/helm-corpus.js";
import { HelmRelease, render, someHelms } from "../../support/helm.js";
import { useLab } from "../../support/lab.js";

/** As NVIDIA ships it, or with crdlift and its resources in the given folder. */
function gpuChart(tag: string, resources?: "templates" | "crdlift/resources"): string {
  return writeChart({
    version: tag.slice(1),
    crdlift: resources !== undefined,
    folders: { [resources ? "crdlift/crds" : "crds"]: corpusCrds("gpu-operator", tag) },
    files: { [`${resources ?? "templates"}/objects.yaml`]: corpusObjects("gpu-operator", tag) },
  });
}

describeWithCorpus("published CRDs, through a chart and the real Job", () => {
  const lab = useLab();
  const policy = () => lab.get("clusterpolicy", "cluster-policy");

  afterEach(async () => {
    const { stdout } = await lab.kubectl(["get", "crd", "--output=name"]);
    if (stdout) await lab.kubectl(["delete", ...stdout.trim().split("\n")]);
  });

  test.each(someHelms())("gpu-operator v23.3.2 → v23.6.0 keeps spec.psa, on %s", async (helm) => {
    const release = new HelmRelease(lab, helm, `psa-${helm}`);
    await release.install(gpuChart("v23.3.2"));
    const { uid } = (await policy()).metadata;
    await release.upgrade(gpuChart("v23.6.0", "templates"));
    expect(await policy()).toMatchObject({ metadata: { uid }, spec: { psa: { enabled: false } } });
  });

  test.each(someHelms())("gpu-operator v23.6.1 → v23.9.0 creates an NVIDIADriver, on %s", async (helm) => {
    const release = new HelmRelease(lab, helm, `driver-${helm}`);
    await release.install(gpuChart("v23.6.1"));
    const { uid } = (await policy()).metadata;
    await release.upgrade(gpuChart("v23.9.0", "crdlift/resources"));
    expect((await policy()).metadata.uid).toBe(uid);
    expect((await lab.get("nvidiadriver", "default")).spec.driverType).toBe("gpu");
  });

  const forms = [
    ["packed", "helm3"],
    ["as text in a subchart", "helm4"],
  ] as const;
  // The second takes minutes: Helm stores the whole release again for each of its many hook objects.
  slowTest.each(forms)("prometheus-operator installs and upgrades %s, on %s", async (form, helm) => {
    const release = new HelmRelease(lab, helm, `prometheus-${helm}`);
    await release.install(await prometheusChart("v0.84.1", form));
    await lab.kubectl(["create", "-f", "-"], { input: corpusObjects("prometheus-operator", "v0.84.1") });
    await release.upgrade(await prometheusChart("v0.93.0", form));

    const versions = "-o=jsonpath={.items[*].metadata.annotations.operator\\.prometheus\\.io/version}";
    expect((await lab.kubectl(["get", "crd", versions])).stdout.split(" ")).toEqual(Array(10).fill("0.93.0"));
    expect((await lab.get("prometheuses", "-A")).items).toHaveLength(6);
    process.stderr.write(
      `prometheus-operator ${form}: the release Secret holds ${await release.storedBytes()} bytes\n`,
    );
  });

  test("prometheus-operator as text in the top chart is refused at render time", async () => {
    const chart = writeChart({ folders: { "crdlift/crds": corpusCrds("prometheus-operator", "v0.93.0") } });
    await expect(render(chart)).rejects.toThrow(/would take about \d{4} KiB.*crdlift pack/);
  });
});
