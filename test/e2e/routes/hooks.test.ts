import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { stringify } from "yaml";
import { runHelm } from "../../../scripts/src/lab/helm.js";
import { withFluxKubeconfig } from "../../support/flux.js";
import { isFull } from "../../support/full.js";
import { operatorTemplate, scratchFolder, Widgets, writeChart } from "../../support/helm-charts.js";
import { adoptedChart, HelmRelease, outputOf, slowTestOnHelm, testOnHelm } from "../../support/helm.js";
import { repositoryRoot, useLab, waitFor } from "../../support/lab.js";
import { followRemedy } from "../../support/remedy.js";
import { applyStages, injected, jobOutcome, objectsUnder, postBuild } from "../../support/stages.js";

const lab = useLab();
const slowly = isFull ? test.concurrent : test.skip;
const operator = (version: number) => operatorTemplate(`operator:${version}`).replace("{{ .Release.Name }}", "demo");
const stream = (version: number, ...objects: object[]) =>
  [operator(version), ...objects.map((one) => stringify(one))].join("---\n");
const imageIn = async (namespace: string) =>
  (await lab.get("deployment", "operator", "-n", namespace)).spec.template.spec.containers[0].image;

/** A namespace in which kubectl has applied a CRD, an operator and a resource, with these flags. */
async function applied(namespace: string, flags: string[], ...more: object[]) {
  const widgets = new Widgets(namespace);
  const labelled = (object) => ({
    ...object,
    metadata: { ...object.metadata, labels: { "app.kubernetes.io/name": "operator" } },
  });
  const [crd, own] = [widgets.crd(["a", "b"]), widgets.object("own", { a: "1", b: "2" })].map(labelled);
  const apply = (input: string) =>
    lab.kubectl(["apply", "-n", namespace, ...flags, "-f", "-"], { input, env: APPLY_SETS });
  await lab.kubectl(["create", "namespace", namespace]);
  await lab.apply(crd);
  await waitFor("the kind", () => apply(stream(1, crd, own, ...more)).catch(() => undefined));
  await lab.apply(widgets.object("users", { a: "a long one" }), namespace);
  const uids = async () => (await lab.get(widgets.name, "-n", namespace)).items.map(({ metadata }) => metadata.uid);
  return { widgets, crd, own, uids };
}

const APPLY_SETS = { KUBECTL_APPLYSET: "true" };

test.concurrent(
  "through inject, pruning takes nothing, drift is undone, and a refusal leaves the old operator",
  async () => {
    const [namespace, prune] = ["sets", ["--prune", "--applyset=demo"]];
    const { widgets, crd, own, uids } = await applied(namespace, prune);
    const before = await uids();
    const out = await injected(stream(1, crd, { ...own, spec: { a: "1" } }), namespace);
    await applyStages(lab, out, namespace, prune);
    expect(await uids()).toEqual(before);
    expect((await lab.get(widgets.name, "own", "-n", namespace)).spec).toEqual({ a: "1" });

    await lab.kubectl(["delete", widgets.name, "own", "-n", namespace]);
    await applyStages(lab, out, namespace, prune);
    expect((await lab.get(widgets.name, "own", "-n", namespace)).spec).toEqual({ a: "1" });

    const strict = JSON.parse(JSON.stringify(crd).replace('"a":{', '"a":{"maxLength":3,'));
    await expect(applyStages(lab, await injected(stream(2, strict, own), namespace), namespace, prune)).rejects.toThrow(
      "object-invalid",
    );
    expect(await imageIn(namespace)).toBe("operator:1");
  },
);

slowly("pruning by label takes nothing either, and the three folders can't be applied at once", async () => {
  const namespace = "labels";
  const kinds = ["apiextensions.k8s.io/v1/CustomResourceDefinition", `${new Widgets(namespace).group}/v1/Widget`];
  const prune = [
    "--prune",
    "--selector=app.kubernetes.io/name=operator,!applyset.kubernetes.io/part-of",
    ...kinds.map((kind) => `--prune-allowlist=${kind}`),
  ];
  const { crd, own, uids } = await applied(namespace, []);
  const before = await uids();
  const out = await injected(stream(1, crd, own), namespace);
  await expect(lab.kubectl(["apply", "-k", out])).rejects.toThrow("apply pre, then main, then post");
  await expect(lab.kubectl(["apply", "-n", namespace, "-R", "-f", out, ...prune])).rejects.toThrow(
    "kustomization.yaml",
  );
  expect(await uids()).toEqual(before);
  await applyStages(lab, out, namespace, prune);
  expect(await uids()).toEqual(before);
});

slowly("a CRD that leaves the manifests in the switch to inject is a refusal, with the way out", async () => {
  const [namespace, prune] = ["leaving", ["--prune", "--applyset=demo"]];
  const gadgets = new Widgets(namespace, "Gadget");
  const { crd, own } = await applied(namespace, prune, gadgets.crd(["a"]));
  const out = await injected(stream(1, crd, own), namespace);
  await lab.kubectl(["apply", "-f", join(out, "pre")]);
  const { end, log } = await jobOutcome(lab, join(out, "pre"));
  expect(end).toBe("Failed");
  await followRemedy(lab, { remedy: /kubectl label crd \S+ \S+/.exec(log)?.[0] });
  await lab.kubectl(["delete", "-f", join(out, "pre/job.yaml")]);
  await applyStages(lab, out, namespace, prune);
  expect(await lab.servedVersions(gadgets.name)).toEqual(["v1"]);
});

slowly(
  "as three Flux Kustomizations would apply it, variables are substituted, and the CRD is exempt from pruning",
  async () => {
    const [namespace, widgets] = ["kustomized", new Widgets("kustomized")];
    await lab.kubectl(["create", "namespace", namespace]);
    const flux = async (name: string, objects: object[]) => {
      const labels = {
        "kustomize.toolkit.fluxcd.io/name": name,
        "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
      };
      const items = objects.map((one) => ({
        ...one,
        metadata: { ...one.metadata, labels: { ...one.metadata.labels, ...labels } },
      }));
      const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
      return lab.kubectl(
        ["apply", "-n", namespace, "--server-side", "--field-manager=kustomize-controller", "-f", "-"],
        { input },
      );
    };
    const [crd, own] = [widgets.crd(["a"]), widgets.object("own", { a: "in ${region}" })];
    await waitFor("the kind", () => flux("demo", [crd, own]).catch(() => undefined));
    const out = await injected(stream(1, crd, own), namespace);
    for (const [stage, name] of Object.entries({ pre: "demo-pre", main: "demo", post: "demo-post" })) {
      await flux(name, postBuild(objectsUnder(join(out, stage)), { region: "north" }));
      if (stage !== "main") expect(await jobOutcome(lab, join(out, stage))).toMatchObject({ end: "Complete" });
      for (const live of [await lab.get("crd", widgets.name), await lab.get(widgets.name, "own", "-n", namespace)])
        expect(live.metadata.annotations["kustomize.toolkit.fluxcd.io/prune"]).toBe("disabled");
    }
    expect((await lab.get(widgets.name, "own", "-n", namespace)).spec).toEqual({ a: "in north" });
  },
);

slowly(
  "with Helm's revisions out of sight, a CRD that Helm may delete is a refusal, whose remedy brings them in sight",
  () =>
    withFluxKubeconfig(lab, async (kubeconfig) => {
      const [namespace, widgets, gadgets] = ["hidden", new Widgets("hidden"), new Widgets("hidden", "Gadget")];
      const chart = (...kinds: Widgets[]) =>
        writeChart({
          crdlift: false,
          files: Object.fromEntries(kinds.map((kind) => [`templates/${kind.kind}.yaml`, kind.crd(["a"])])),
        });
      const upgrade = (...args: string[]) =>
        runHelm("helm4", { dir: lab.dir, kubeconfig }, ["upgrade", "demo", ...args, "--install", "-n", namespace], {
          allowFailure: true,
        });
      const log = async () => (await lab.kubectl(["logs", "job/demo-crdlift-pre", "-n", namespace])).stdout;
      await lab.kubectl(["create", "namespace", namespace]);
      expect(await upgrade(chart(widgets, gadgets))).toMatchObject({ code: 0 });
      const adopted = await adoptedChart(chart(widgets));
      expect((await upgrade(adopted)).code).toBe(1);
      const refusal = await log();
      expect(refusal).toContain("helmStorageNamespace: flux-system");
      for (const remedy of refusal.match(/kubectl create role.*/g)!) await followRemedy(lab, { remedy });

      expect((await upgrade(adopted, "--set=crdlift.helmStorageNamespace=flux-system")).code).toBe(1);
      expect(await log()).toContain("has left the chart, so Helm would delete it");
      await followRemedy(lab, { remedy: /kubectl annotate.*/.exec(await log())?.[0] });
      expect(await upgrade(adopted, "--set=crdlift.helmStorageNamespace=flux-system")).toMatchObject({ code: 0 });
      expect(await lab.servedVersions(gadgets.name)).toEqual(["v1"]);
    }),
);

slowly("a CRD that Argo CD applies from crds/ loses nothing: the hook refuses, until it has moved", async () => {
  const [release, widgets] = [new HelmRelease(lab, "helm3", "synced"), new Widgets("synced")];
  const input = JSON.stringify(widgets.crd(["a", "b"]));
  await lab.kubectl(["apply", "--server-side", "--field-manager=argocd-controller", "-f", "-"], { input });
  const chart = (folder: string) => writeChart({ files: { [`${folder}/a.yaml`]: widgets.crd(["b"]) } });
  await expect(release.install(chart("crds"))).rejects.toThrow("crd-unprotected");
  await release.upgrade(chart("crdlift/crds"), "--install");
  expect(await release.status()).toBe("deployed");
});

slowTestOnHelm(
  lab,
  "a release leaves the adopted chart for the original, with CRDs that the hook created",
  async (release, widgets) => {
    const gadgets = new Widgets(widgets.id, "Gadget");
    const labelled = stringify(widgets.crd(["a"])).replace(
      "metadata:\n",
      "metadata:\n  labels: {chart: {{ quote .Chart.Version }} }\n",
    );
    const files = {
      "templates/widgets.yaml": labelled,
      "templates/gadgets.yaml": gadgets.crd(["a"]),
      "templates/own.yaml": widgets.object("own", { a: "1" }),
    };
    await release.install(await adoptedChart(writeChart({ crdlift: false, files })));
    const { uid } = (await release.get(widgets.name, "own")).metadata;
    expect(outputOf(await release.upgrade(writeChart({ crdlift: false, version: "1.0.1", files })))).toContain(
      "deployed",
    );
    expect((await release.get(widgets.name, "own")).metadata.uid).toBe(uid);
    expect((await lab.get("crd", widgets.name)).metadata.labels.chart).toBe("1.0.1");
  },
);

for (const folder of ["templates", "crds"]) {
  (folder === "crds" ? slowTestOnHelm : testOnHelm)(
    lab,
    `after plain Helm has switched from ${folder}/ to the hooks, a plain rollback loses no migrated value`,
    async (release, widgets) => {
      const files = (field: string) => ({ [`${folder}/a.yaml`]: widgets.crd([field]) });
      await release.install(writeChart({ crdlift: false, files: files("a") }));
      await lab.kubectl(["wait", "--for=condition=Established", `crd/${widgets.name}`]);
      await lab.apply(widgets.object("mine", { a: "1" }), release.namespace);
      const migration = { "crdlift/migrations/a.yaml": widgets.move("spec.a", "spec.b") };
      const next = writeChart({ version: "2.0.0", files: { "crdlift/crds/a.yaml": widgets.crd(["b"]), ...migration } });
      await release.upgrade(next);
      const history = JSON.parse((await release.helm(["history", release.name, "--output=json"])).stdout);
      expect(history.map(({ status }) => status)).toEqual(["superseded", "deployed"]);
      for (let i = 0; i < 2; i++) await expect(release.rollback(1)).rejects.toThrow();
      expect((await release.get(widgets.name, "mine")).spec).toEqual({ b: "1" });

      const env = { HELM_DATA_HOME: scratchFolder() };
      await runHelm(release.version, lab, ["plugin", "install", join(repositoryRoot, "plugin")], { env });
      await runHelm(release.version, lab, ["crdlift", "rollback", release.name, "1", "-n", release.namespace], { env });
      expect((await release.get(widgets.name, "mine")).spec).toEqual({ a: "1" });
      await release.upgrade(next);
      expect((await release.get(widgets.name, "mine")).spec).toEqual({ b: "1" });
    },
  );
}
