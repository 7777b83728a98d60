import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { stringify } from "yaml";
import { adopt } from "../../../hooks/src/adopt/adopt.js";
import { readLibrary } from "../../../hooks/src/adopt/vendor.js";
import { checkDestination, writeChart as writeAdopted } from "../../../hooks/src/adopt/write.js";
import { readChart } from "../../../hooks/src/load/chart.js";
import { canonical } from "../../../hooks/src/model/json.js";
import { Upstream } from "../chart/upstream-chart.js";
import { scratchFolder, Widgets, writeChart, type ChartSpec } from "../../support/helm-charts.js";
import { HELMS, render, type HelmVersion } from "../../support/helm.js";
import { run, toolPath } from "../../support/lab.js";

const widgets = new Widgets("adopt");
const widget = (name: string) => `apiVersion: ${widgets.group}/v1\nkind: Widget\nmetadata:\n  name: ${name}\n`;
const configMap = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const chartWith = (files: ChartSpec["files"], more: ChartSpec = {}) =>
  writeChart({ crdlift: false, files: { "crds/widgets.yaml": widgets.crd(["a"]), ...files }, ...more });

async function adopted(source: string, out = scratchFolder()) {
  checkDestination(source, out);
  const result = await adopt(await readChart(source), await readLibrary());
  writeAdopted(result.files, out);
  return { out, ...result, codes: result.findings.map(({ code }) => code) };
}

/** With the hooks off, carried resources render as manifests again, so nothing may differ. */
async function expectSameObjects(source: string, out: string, flags: string[] = [], helm?: HelmVersion) {
  const [before, after] = await Promise.all([
    render(source, flags, helm),
    render(out, [...flags, "--set=crdlift.enabled=false"], helm),
  ]);
  expect(after.map(canonical).sort()).toEqual(before.map(canonical).sort());
}

async function contents(out: string, flags: string[] = [], helm?: HelmVersion) {
  const objects = await render(out, ["--include-crds", ...flags], helm);
  const { crds, resources } = objects.find(
    ({ metadata }) => metadata.name === "demo-crdlift" && !metadata.annotations,
  ).data;
  const lines = (text: string) => text.split("\n").filter(Boolean);
  return {
    crds: lines(crds),
    carried: lines(resources).map((line) => line.split(" ")[1]),
    kinds: objects.map(({ kind }) => kind),
  };
}

test.each(HELMS)(
  "on %s, a packaged chart renders as before, with its CRDs and resources in the hook's care",
  async (helm) => {
    const upstream = new Upstream("adopt");
    const [source, folder] = [upstream.chart(2), scratchFolder()];
    const program = await toolPath(helm);
    await run(program, ["package", join(source, "charts/discovery"), "--destination", join(source, "charts")]);
    rmSync(join(source, "charts/discovery"), { recursive: true });
    await run(program, ["package", source, "--destination", folder]);
    const { out, findings } = await adopted(join(folder, "upstream-2.0.0.tgz"));

    await expectSameObjects(source, out, ["--set=driver.enabled=true"], helm);
    const { crds, carried, kinds } = await contents(out, ["--set=driver.enabled=true"], helm);
    expect(crds).toEqual([upstream.drivers.name, upstream.rules.name, upstream.policies.name]);
    expect(carried).toHaveLength(2);
    expect(kinds.filter((kind) => ["CustomResourceDefinition", "Setup", "Driver"].includes(kind))).toEqual([]);
    expect(findings).toMatchObject([{ code: "own-crd-hook", severity: "info" }]);
    // Nor do values that are reused from the original chart turn it on.
    expect(JSON.stringify(await render(out, ["--set=operator.upgradeCRD=true"], helm))).not.toContain("upgrade-crd");
    await run(program, ["dependency", "build", "--skip-refresh", out], {
      env: { HELM_REPOSITORY_CONFIG: join(folder, "none"), HELM_CACHE_HOME: folder },
    });
    await run(program, ["lint", out]);
  },
);

describe("a template moves, and renders the same, when it", () => {
  test.each<[string, Record<string, string>, string[]]>([
    [
      "shares a loop with another kind",
      {
        "templates/a.yaml": `{{- $p := "w" -}}\n{{- range list 1 2 }}\n${widget("{{ $p }}{{ . }}")}---\n${configMap("c{{ . }}")}---\n{{ end -}}\n`,
      },
      ["w1", "w2"],
    ],
    [
      "follows another kind under one condition",
      { "templates/a.yaml": `{{- if true -}}\n${configMap("c")}{{- /* }} */}}\n---\n${widget("w")}{{- end }}` },
      ["w"],
    ],
    [
      "defines what another uses",
      {
        "templates/a.yaml": `{{- define "n" }}{{ if true }}w{{ end }}{{ end -}}\n${widget('{{ include "n" . }}')}`,
        "templates/b.yaml": configMap('{{ include "n" . }}'),
      },
      ["w"],
    ],
    [
      "is a List",
      {
        "templates/a.yaml": `apiVersion: v1\nkind: List\nitems:\n{{- range list 1 }}\n  - ${widget("w").replaceAll("\n", "\n    ")}\n{{- end }}`,
      },
      ["w"],
    ],
    [
      "renders one kind or another",
      { "templates/a.yaml": `{{ if true }}\n${widget("w")}{{ else }}\n${configMap("c")}{{ end }}` },
      ["w"],
    ],
    [
      "is only an include",
      { "templates/_w.tpl": `{{- define "w" -}}\n${widget("w")}{{- end }}`, "templates/a.tpl": '{{ include "w" . }}' },
      ["w"],
    ],
    [
      "works out its apiVersion, in CRLF",
      {
        "templates/a.yaml": widget("w")
          .replace(`${widgets.group}/v1`, `{{ "${widgets.group}/v1" }}`)
          .replaceAll("\n", "\r\n"),
      },
      ["w"],
    ],
    [
      "is in another's checksum",
      {
        "templates/a.yaml": widget("w"),
        "templates/b.yaml": configMap('c{{ include (print $.Template.BasePath "/a.yaml") . | sha256sum | trunc 8 }}'),
      },
      ["w"],
    ],
    [
      "is beside values that print anything",
      {
        "templates/a.yaml": `${widget("w")}---\n{{ toYaml .Values.extra }}\n`,
        "values.yaml": "extra: {apiVersion: v1, kind: Secret, metadata: {name: s}}",
      },
      ["w"],
    ],
  ])("%s", async (_, files, names) => {
    const source = chartWith(files);
    const { out, codes } = await adopted(source);
    await expectSameObjects(source, out);
    const { carried, kinds } = await contents(out);
    expect({ carried, codes }).toEqual({ carried: names, codes: [] });
    expect(kinds).not.toContain("Widget");
  });
});

test("what can't move stays, and is named", async () => {
  const source = chartWith({
    "templates/hook.yaml": `${widget("h")}  annotations:\n    helm.sh/hook: test\n`,
    "templates/summed.yaml": widget("w"),
    "templates/sum2.yaml": configMap('d{{ include (printf "%s%s" .Template.BasePath "/summed.yaml") . | len }}'),
    "templates/gated-crd.yaml": `{{ if true }}\n${stringify(new Widgets("gated").crd(["a"]))}{{ end }}`,
    "templates/sum.yaml": configMap('c{{ include (printf "%s%s" .Template.BasePath "/gated-crd.yaml") . | len }}'),
    "templates/namesake.yaml": widget("n").replace(widgets.group, "other.example.com"),
  });
  const { out, codes } = await adopted(source);
  expect(codes).toEqual(["crd-not-moved", "resource-not-moved"]);
  expect((await contents(out)).carried).toEqual([]);
});

const LOOKUP = `(lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "a")`;

test.each([
  [`{{- if not ${LOOKUP} }}\nCRD{{- end }}`, ["crd-unprotected"]],
  [`{{- $live := ${LOOKUP} }}\n{{- if $live }}{{ else }}\nCRD{{- end }}`, ["crd-unprotected"]],
  ['{{- if not (.Capabilities.APIVersions.Has "guarded.example.com/v1") }}\nCRD{{- end }}', ["crd-unprotected"]],
  [`{{- $live := ${LOOKUP} }}\nCRD{{- if $live }}\n# {{ $live.metadata.uid }}\n{{- end }}`, []],
])("a CRD in %j gives %j", async (template, codes) => {
  const files = { "templates/a.yaml": template.replace("CRD", stringify(new Widgets("guarded").crd(["a"]))) };
  expect((await adopted(chartWith(files))).codes).toEqual(codes);
});

test("a plain CRD leaves templates/, and another kind stays in crds/", async () => {
  const plain = new Widgets("plain");
  const mixed = `${stringify(widgets.crd(["a"]))}---\n${configMap("policy")}`;
  const { out } = await adopted(chartWith({ "crds/widgets.yaml": mixed, "templates/crd.yaml": plain.crd(["a"]) }));
  expect((await contents(out)).crds).toEqual([widgets.name, plain.name]);
  expect(readFileSync(join(out, "crds/widgets.yaml"), "utf8")).toBe(`---\n${configMap("policy")}`);
});

test.each(HELMS)("on %s, a strict values schema learns the key, and stays strict", async (helm) => {
  const schema = { $ref: "#/$defs/values", $defs: { values: { type: "object", additionalProperties: false } } };
  const { out } = await adopted(chartWith({ "values.schema.json": JSON.stringify(schema), ".helmignore": "*.br\n" }));
  expect((await contents(out, ["--set=crdlift.settle=1s"], helm)).crds).toEqual([widgets.name]);
  await expect(render(out, ["--set=misspelt=1"], helm)).rejects.toThrow("misspelt");
});

test("an apiVersion v1 chart gets the dependency in requirements.yaml", async () => {
  const files = {
    "Chart.yaml": "apiVersion: v1\nname: old\nversion: 1.0.0\n",
    "requirements.yaml": "dependencies: []\n",
  };
  expect((await contents((await adopted(chartWith(files))).out)).crds).toEqual([widgets.name]);
});

test("CRDs too large to travel as text are packed", async () => {
  const crd = widgets.crd(Array.from({ length: 1200 }, (_, i) => `${"field".repeat(190)}${i}`));
  const { out } = await adopted(chartWith({ "crds/widgets.yaml": JSON.stringify(crd) }));
  expect(readdirSync(join(out, "crdlift/crds"))).toEqual(["crds.pack.json"]);
  expect((await contents(out)).crds).toEqual([widgets.name]);
});

test("and stay beside the pack where a template reads them", async () => {
  const crd = widgets.crd(Array.from({ length: 1200 }, (_, i) => `${"field".repeat(190)}${i}`));
  const reader = configMap('c{{ .Files.Glob "crds/*" | len }}{{ .Files.Get "crds/widgets.yaml" | len }}');
  const source = chartWith({ "crds/widgets.yaml": JSON.stringify(crd), "templates/a.yaml": reader });
  const { out } = await adopted(source);
  await expectSameObjects(source, out);
  expect(JSON.stringify(await render(out))).not.toContain("fieldfield");
});

test("the next release replaces the last one's files, and leaves the user's", async () => {
  const upstream = new Upstream("again");
  const { out } = await adopted(upstream.chart(2));
  writeFileSync(join(out, "values-production.yaml"), "runtime: crio\n");
  await adopted(upstream.chart(1), out);
  expect(readdirSync(join(out, "crdlift/crds"))).toEqual(["setups.yaml"]);
  expect(existsSync(join(out, "values-production.yaml"))).toBe(true);
  expect((await adopted(out)).steps).toEqual([]);
});

test("a folder that holds something else, a missing subchart and a chart with no CRD are refused", async () => {
  const source = chartWith({});
  await expect(adopted(source, chartWith({}))).rejects.toThrow("is not empty");
  await expect(adopted(source, join(source, "out"))).rejects.toThrow("can't be the chart's own folder");
  await expect(adopted(writeChart({ crdlift: false }))).rejects.toThrow("has no CRD");
  const lacking = chartWith({}, { subcharts: [{ name: "gone", crdlift: false }] });
  rmSync(join(lacking, "charts"), { recursive: true });
  await expect(adopted(lacking)).rejects.toThrow("helm dependency build");
});
