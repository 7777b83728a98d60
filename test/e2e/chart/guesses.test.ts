import { beforeAll, expect } from "@jest/globals";
import { runHelm } from "../../../scripts/src/lab/helm.js";
import { followRemedy } from "../../support/remedy.js";
import { operatorTemplate, Widgets, writeChart } from "../../support/helm-charts.js";
import { outputOf, testOnHelm } from "../../support/helm.js";
import { useLab } from "../../support/lab.js";

const lab = useLab();
beforeAll(() => lab.failImage({ image: "broken:1" }));

testOnHelm(
  lab,
  "a CRD that Argo CD once made keeps its UID as it leaves templates/, and one left behind is named",
  async (release, widgets) => {
    const [crd, gadgets] = [widgets.crd(["size"]), new Widgets(release.name, "Gadget")];
    const input = JSON.stringify(crd);
    await lab.kubectl(["apply", "--server-side", "--field-manager=argocd-controller", "-f", "-"], { input });
    const files = { "templates/crd.yaml": crd, "crds/gadgets.yaml": gadgets.crd(["size"]) };
    await release.install(writeChart({ crdlift: false, files }), "--take-ownership");
    await lab.apply(widgets.object("mine", { size: "1" }), release.namespace);
    const { uid } = (await release.get(widgets.name, "mine")).metadata;
    const output = outputOf(await release.upgrade(writeChart({ files: { "crdlift/crds/widgets.yaml": crd } })));
    expect((await release.get(widgets.name, "mine")).metadata.uid).toBe(uid);
    expect(output).toMatch(new RegExp(`${gadgets.name}.*crd-left-behind`));
    await lab.apply(gadgets.object("forgotten", {}), release.namespace);
    expect(await followRemedy(lab, { remedy: /kubectl get [\w.-]+ --all-namespaces/.exec(output)?.[0] })).toContain(
      "forgotten",
    );
  },
);

testOnHelm(
  lab,
  "with revisions in ConfigMaps, a resource that returns to templates/ and its version stay",
  async (release, widgets) => {
    const helm = (...args: string[]) =>
      runHelm(release.version, lab, [...args, "--namespace", release.namespace], { env: { HELM_DRIVER: "configmap" } });
    const own = widgets.object("own", { size: "1" }, "v1beta1");
    const chart = (version: string, served: string, path: string) =>
      writeChart({ version, files: { "crdlift/crds/widgets.yaml": widgets.crd(["size"], [served]), [path]: own } });
    await helm("install", release.name, chart("1.0.0", "v1beta1", "crdlift/resources/own.yaml"), "--create-namespace");
    const { uid } = (await release.get(widgets.name, "own")).metadata;
    const upgraded = await helm(
      "upgrade",
      release.name,
      chart("2.0.0", "v1", "templates/own.yaml"),
      "--set=crdlift.settle=1s",
    );
    expect(outputOf(upgraded)).toContain("revision 2 of");
    expect([(await release.get(widgets.name, "own")).metadata.uid, await lab.servedVersions(widgets.name)]).toEqual([
      uid,
      ["v1", "v1beta1"],
    ]);
  },
);

testOnHelm(
  lab,
  "the bridge stays while an operator with no label, in another namespace, is not up",
  async (release, widgets) => {
    await lab.kubectl(["create", "namespace", `${release.namespace}-system`]);
    const operator = (image: string) =>
      operatorTemplate(image)
        .replace(/ +app.kubernetes.io\/instance.*\n/, "")
        .replace("  name: operator\n", "  name: operator\n  namespace: {{ .Release.Namespace }}-system\n");
    const chart = (version: string, served: string, image: string) =>
      writeChart({
        version,
        files: {
          "crdlift/crds/widgets.yaml": widgets.crd(["size"], [served]),
          "templates/operator.yaml": operator(image),
        },
      });
    await release.install(chart("1.0.0", "v1beta1", "operator:1"));
    expect(await release.failedUpgrade(chart("2.0.0", "v1", "broken:1"), "--set=crdlift.timeout=30s")).toContain(
      "Deployment operator",
    );
    expect(await lab.servedVersions(widgets.name)).toEqual(["v1", "v1beta1"]);
    await release.upgrade(chart("2.0.0", "v1", "operator:2"));
    expect(await lab.servedVersions(widgets.name)).toEqual(["v1"]);
  },
);
