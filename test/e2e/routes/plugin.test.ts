import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import { stringify } from "yaml";
import { runHelm } from "../../../scripts/src/lab/helm.js";
import { isFull } from "../../support/full.js";
import { scratchFolder, Widgets, writeChart, type ChartSpec } from "../../support/helm-charts.js";
import { HelmRelease, outputOf, slowTestOnHelm, testOnHelm } from "../../support/helm.js";
import { repositoryRoot, useLab, waitFor } from "../../support/lab.js";
import { readOnlyKubeconfig } from "../../support/read-only.js";

// These charts have no pods.
const lab = useLab({ apiOnly: true });
const slowly = isFull ? test.concurrent : test.skip;
/** Helm 3 loads no plugin from a folder that holds one of Helm 4's. */
const envOf = (version: string) => ({ HELM_DATA_HOME: join(lab.dir, `plugins-${version}`) });

beforeAll(async () => {
  const marker = scratchFolder();
  writeFileSync(join(marker, "mark"), "#!/bin/sh\nexec sed s/unmarked/marked/\n");
  chmodSync(join(marker, "mark"), 0o755);
  const runtimeConfig = { platformCommand: [{ command: join(marker, "mark") }] };
  const type = { apiVersion: "v1", type: "postrenderer/v1", runtime: "subprocess" };
  writeFileSync(join(marker, "plugin.yaml"), stringify({ ...type, name: "mark", version: "1.0.0", runtimeConfig }));
  const ours = join(repositoryRoot, "plugin");
  for (const [version, folder] of [
    ["helm3", ours],
    ["helm4", ours],
    ["helm4", marker],
  ] as const)
    await runHelm(version, lab, ["plugin", "install", folder], { env: envOf(version) });
});

const attempt = ({ version, name, namespace }: HelmRelease, verb: string, ...args: string[]) =>
  runHelm(version, lab, ["crdlift", verb, name, ...args, "-n", namespace, "--crdlift-settle=1s"], {
    env: envOf(version),
    allowFailure: true,
  });

async function plugin(...args: Parameters<typeof attempt>): Promise<string> {
  const result = await attempt(...args);
  if (result.code !== 0) throw new Error(outputOf(result));
  return outputOf(result);
}

const install = (release: HelmRelease, ...args: string[]) =>
  plugin(release, "upgrade", ...args, "--install", "--create-namespace");
const chart = (version: number, files: ChartSpec["files"], subcharts: ChartSpec[] = []) =>
  writeChart({ crdlift: false, version: `${version}.0.0`, files, subcharts });
const note = (text: string) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "note" }, data: { text } });
const liveCrd = ({ name }: Widgets) => lab.get("crd", name);
const fieldsOf = async (widgets: Widgets) =>
  Object.keys((await liveCrd(widgets)).spec.versions[0].schema.openAPIV3Schema.properties.spec.properties).sort();
const put = (object: object, namespace: string) =>
  waitFor("the kind", () => lab.apply(object, namespace).catch(() => undefined));

const crdHook = (condition: string) => `{{- if .Values.${condition} }}
apiVersion: batch/v1
kind: Job
metadata:
  name: upgrade-crd
  annotations: {helm.sh/hook: "pre-upgrade,pre-rollback"}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: apply, image: operator, command: [kubectl, apply, -f, /opt/crds]}]
{{- end }}
`;

testOnHelm(lab, "the chart's own CRD hook is turned off, or is a refusal", async (release, widgets) => {
  const withHook = (version: number, fields: string[], condition: string) =>
    chart(version, {
      "values.yaml": { upgradeCRD: true, jobs: true, text: "default" },
      "crds/a.yaml": widgets.crd(fields),
      "templates/hook.yaml": crdHook(condition),
      "templates/note.yaml": note("{{ .Values.text }}"),
    });
  await release.install(withHook(1, ["a", "b"], "upgradeCRD"), "--set=text=mine");
  await put(widgets.object("mine", { a: "1" }), release.namespace);
  const before = await liveCrd(widgets);
  const refused = await attempt(release, "upgrade", withHook(2, ["b"], "jobs"));
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("own-crd-hook") });
  expect(await liveCrd(widgets)).toEqual(before);

  expect(await plugin(release, "upgrade", withHook(2, ["b"], "upgradeCRD"))).toContain("upgradeCRD=false");
  expect((await release.helm(["get", "hooks", release.name])).stdout).not.toContain("upgrade-crd");
  expect((await release.get(widgets.name, "mine")).spec).toEqual({ a: "1" });
  expect((await release.get("configmap", "note")).data.text).toBe("mine");

  // Nor does the earlier revision's run, in either kind of rollback.
  await expect(release.rollback(1, "--timeout=20s")).rejects.toThrow("Use_helm_crdlift_rollback");
  await plugin(release, "rollback", "1");
  expect((await lab.get("jobs", "-n", release.namespace)).items).toEqual([]);
});

for (const [folder, each] of [
  ["templates", testOnHelm],
  ["crds", slowTestOnHelm],
] as const) {
  each(
    lab,
    `after a migration, a plain rollback to CRDs in ${folder}/ changes nothing, and the plugin's works`,
    async (release, widgets) => {
      const files = (field: string) => ({
        [`${folder}/a.yaml`]: widgets.crd([field]),
        "templates/note.yaml": note(`${field} {{ .Values.n }}`),
      });
      await release.install(chart(1, files("a")), "--set=n=1");
      await put(widgets.object("mine", { a: "1" }), release.namespace);
      const next = chart(2, { ...files("b"), "crdlift/migrations/a.yaml": widgets.move("spec.a", "spec.b") });
      await plugin(release, "upgrade", next, "--set=n=2");
      const state = () =>
        Promise.all([liveCrd(widgets), release.get(widgets.name, "mine"), release.get("configmap", "note")]);
      const before = await state();
      for (let i = 0; i < 2; i++) await expect(release.rollback(1)).rejects.toThrow("Use_helm_crdlift_rollback");
      expect(await state()).toEqual(before);

      await plugin(release, "upgrade", next, "--reuse-values");
      expect((await release.get("configmap", "note")).data.text).toBe("b 2");
      await plugin(release, "rollback", "1");
      expect((await release.get(widgets.name, "mine")).spec.a).toBe("1");
      expect((await release.get("configmap", "note")).data.text).toBe("a 1");
      await expect(release.rollback(2)).rejects.toThrow("Use_helm_crdlift_rollback");
      await release.upgrade(chart(1, { "templates/note.yaml": note("plain") }));
      expect((await release.get(widgets.name, "mine")).spec.a).toBe("1");
    },
  );
}

for (const folder of ["templates", "crds"]) {
  slowly(`Helm 4 can't install an older chart's crds/ over a newer release's ${folder}/`, async () => {
    const [release, widgets] = [new HelmRelease(lab, "helm4", `newer-${folder}`), new Widgets(`newer-${folder}`)];
    const newer = chart(2, { [`${folder}/a.yaml`]: widgets.crd(["a", "b"]) });
    await release.install(folder === "crds" ? newer : chart(1, { "templates/a.yaml": widgets.crd(["a"]) }));
    await plugin(release, "upgrade", newer);
    const older = new HelmRelease(lab, "helm4", `older-${folder}`);
    await expect(older.install(chart(1, { "crds/a.yaml": widgets.crd(["a"]) }))).rejects.toThrow("conflict");
    expect(await fieldsOf(widgets)).toEqual(["a", "b"]);
    await release.upgrade(newer);
  });
}

slowTestOnHelm(
  lab,
  "the plugin takes the subcharts that Helm takes, whatever values are reused",
  async (release, widgets) => {
    const gadgets = new Widgets(widgets.id, "Gadget");
    const sub = (name: string, kind: Widgets, fields: string[]) => ({
      name,
      crdlift: false,
      files: { "crds/a.yaml": kind.crd(fields), "templates/a.yaml": { ...note(""), metadata: { name } } },
    });
    const values = { "values.yaml": { sub: { enabled: false } } };
    await release.install(chart(1, values, [sub("sub", widgets, ["a"])]), "--set=sub.enabled=true");
    const broken = { ...values, "templates/a.yaml": { ...note(""), metadata: { name: "Not_valid" } } };
    await release.failedUpgrade(chart(2, broken, [sub("sub", widgets, ["a"])]));
    await plugin(release, "upgrade", chart(2, values, [sub("sub", widgets, ["a", "b"])]));
    expect(await fieldsOf(widgets)).toEqual(["a", "b"]);

    const offByDefault = { "values.yaml": { sub: { enabled: false }, late: { enabled: false } } };
    const third = chart(3, offByDefault, [sub("sub", widgets, ["a", "b"]), sub("late", gadgets, ["c"])]);
    await plugin(release, "upgrade", third, "--reuse-values");
    const has = async (...args: string[]) => (await lab.kubectl(["get", ...args], { allowFailure: true })).code === 0;
    expect(await has("crd", gadgets.name)).toBe(await has("configmap", "late", "-n", release.namespace));
  },
);

slowTestOnHelm(
  lab,
  "a CRD behind a lookup is upgraded if it is the release's, and a refusal if not",
  async (release, widgets) => {
    const condition = `not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "${widgets.name}")`;
    const guarded = (version: number, fields: string[]) =>
      chart(version, { "templates/a.yaml": `{{- if ${condition} }}\n${stringify(widgets.crd(fields))}{{- end }}\n` });
    await release.install(guarded(1, ["a"]));
    await plugin(release, "upgrade", guarded(2, ["a", "b"]));
    expect(await fieldsOf(widgets)).toEqual(["a", "b"]);

    const other = new HelmRelease(lab, release.version, `${release.name}-other`);
    const refused = await attempt(other, "upgrade", guarded(3, ["a", "b", "c"]), "--install", "--create-namespace");
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("crd-unprotected") });
    await install(other, guarded(2, ["a", "b"]));
  },
);

testOnHelm(
  lab,
  "one CRD twice counts once, other kinds in crds/ are installed, and Helm's own marks stay off",
  async (release, widgets) => {
    const crd = widgets.crd(["a"]);
    const priority = {
      apiVersion: "scheduling.k8s.io/v1",
      kind: "PriorityClass",
      metadata: { name: release.name },
      value: 7,
    };
    const subcharts = [
      { name: "one", crdlift: false, files: { "templates/a.yaml": crd } },
      {
        name: "two",
        crdlift: false,
        files: { "crds/a.yaml": `${stringify(crd)}---\n${stringify(note("beside"))}`, "crds/b.yaml": priority },
      },
    ];
    expect(await install(release, chart(1, {}, subcharts))).not.toContain("input-skipped");
    expect((await lab.get("priorityclass", release.name)).value).toBe(7);
    expect((await release.get("configmap", "note")).data.text).toBe("beside");
    expect(Object.keys((await liveCrd(widgets)).metadata.annotations).join()).not.toContain("postrender");
  },
);

slowTestOnHelm(lab, "--skip-crds leaves crds/ alone, in a rollback too", async (release, widgets) => {
  const gadgets = new Widgets(widgets.id, "Gadget");
  const both = chart(1, { "crds/a.yaml": widgets.crd(["a"]), "templates/a.yaml": gadgets.crd(["a"]) });
  await install(release, both, "--skip-crds");
  await plugin(release, "upgrade", both, "--skip-crds");
  await plugin(release, "rollback", "1");
  expect(await fieldsOf(gadgets)).toEqual(["a"]);
  await expect(liveCrd(widgets)).rejects.toThrow("NotFound");
});

slowTestOnHelm(
  lab,
  "a release lets go of its last CRD, so that a CRD chart can move its storage",
  async (release, widgets) => {
    await install(release, chart(1, { "crds/a.yaml": widgets.crd(["a"], ["v1beta1"]) }));
    await put(widgets.object("mine", { a: "1" }, "v1beta1"), release.namespace);
    await plugin(release, "upgrade", chart(2, { "templates/note.yaml": note("no CRD") }));
    const files = { "crds/a.yaml": widgets.crd(["a"], ["v1beta1", "v1"]) };
    await install(
      new HelmRelease(lab, release.version, `${release.name}-api`),
      writeChart({ name: "api", crdlift: false, files }),
    );
    expect((await liveCrd(widgets)).status.storedVersions).toEqual(["v1"]);
  },
);

slowly("the plugin's own rollback keeps --force-conflicts", async () => {
  const [release, widgets] = [new HelmRelease(lab, "helm4", "forced"), new Widgets("forced")];
  const files = (text: string) => ({ "templates/a.yaml": widgets.crd(["a"]), "templates/note.yaml": note(text) });
  await release.install(chart(1, files("first")));
  await lab.kubectl(["patch", "configmap", "note", "-n", "forced", '-p={"data":{"text":"edited"}}']);
  // Secrets are applied before ConfigMaps, so the conflict is still there for the rollback.
  const invalid = { apiVersion: "v1", kind: "Secret", metadata: { name: "Not_valid" } };
  const broken = chart(2, { ...files("second"), "templates/b.yaml": invalid });
  expect((await attempt(release, "upgrade", broken, "--rollback-on-failure", "--force-conflicts")).code).toBe(1);
  expect([await release.status(), (await release.get("configmap", "note")).data.text]).toEqual(["deployed", "first"]);
});

slowly("on Helm 4, a manifest above 5 MiB passes through the user's post-renderer", async () => {
  const [release, widgets] = [new HelmRelease(lab, "helm4", "large"), new Widgets("large")];
  const filler = stringify(
    { ...note('{{ repeat 400000 "é" }}'), metadata: { name: "filler-{{ . }}" } },
    { lineWidth: 0, singleQuote: true },
  );
  const files = {
    "templates/a.yaml": widgets.crd(["unmarked"]),
    "templates/b.yaml": `{{ range until 7 }}\n---\n${filler}{{ end }}`,
  };
  await install(release, chart(1, files), "--post-renderer=mark");
  expect(await fieldsOf(widgets)).toEqual(["marked"]);
  const { items } = await lab.get("configmaps", "-n", "large");
  expect(items.filter(({ data }) => data.text === "é".repeat(400_000))).toHaveLength(7);
});

slowTestOnHelm(
  lab,
  "plan names an object of a CRD that the chart leaves behind, and so does the upgrade, before Helm",
  async (release, widgets) => {
    const old = ["Route", "Store", "Pool", "Probe", "Gate"].map((kind) => new Widgets(`${widgets.id}-old`, kind));
    const files = (kinds: Widgets[]) =>
      Object.fromEntries(kinds.map((kind) => [`crds/${kind.kind}.yaml`, kind.crd(["a"])]));
    await release.install(chart(1, files([widgets, ...old])));
    await put(old[0].object("shop", { a: "1" }), release.namespace);
    const next = chart(2, files([widgets]));
    const { findings } = JSON.parse((await attempt(release, "plan", next, "--output=json")).stdout);
    expect(findings.filter(({ severity }) => severity === "warning")).toMatchObject([
      { code: "crd-left-behind", crd: old[0].name, object: `${release.namespace}/shop` },
    ]);
    const { stderr } = await attempt(
      release,
      "upgrade",
      chart(2, { ...files([widgets]), "templates/a.yaml": { ...note(""), metadata: { name: "Not_valid" } } }),
    );
    expect(stderr).toMatch(/\/shop[^]*UPGRADE FAILED/);
  },
);

testOnHelm(lab, "plan needs no Secret with --crdlift-read-only, and upgrade warns once", async (release, widgets) => {
  const { version, name, namespace } = release;
  await install(release, chart(1, { "templates/crd.yaml": widgets.crd(["size", "colour"]) }));
  await lab.apply(widgets.object("tinted", { colour: "red" }), namespace);
  const next = chart(2, { "templates/crd.yaml": widgets.crd(["size"]), "templates/note.yaml": note("new") });

  const env = { ...envOf(version), KUBECONFIG: await readOnlyKubeconfig(lab, name, [widgets.group]) };
  const plan = (...flags: string[]) =>
    runHelm(version, lab, ["crdlift", "plan", name, next, "-n", namespace, "--crdlift-read-only", ...flags], { env });
  const { stdout, stderr } = await plan();
  expect(stdout).toMatch(/tinted.*\[field-in-use\]/);
  expect(stderr).toContain("Helm's Secrets can't be read");
  await expect(plan("--reuse-values")).rejects.toThrow("needs Helm's Secrets");

  expect((await plugin(release, "upgrade", next)).match(/\[field-in-use\]/g)).toHaveLength(1);
});
