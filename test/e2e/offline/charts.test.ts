import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { parseAllDocuments, stringify } from "yaml";
import { sourcesOf } from "../../../hooks/src/cli/sources.js";
import { readValues } from "../../../hooks/src/helm/values.js";
import { loadRelease } from "../../../hooks/src/load/release.js";
import { canonical } from "../../../hooks/src/model/json.js";
import { Templated } from "../chart/templated-chart.js";
import { Upstream } from "../chart/upstream-chart.js";
import { program } from "../../support/cli.js";
import { operatorTemplate, scratchFolder, Widgets, writeChart } from "../../support/helm-charts.js";
import { HELMS, render } from "../../support/helm.js";
import { run, toolPath } from "../../support/lab.js";

process.env.HELM_BIN = await toolPath("helm3");
const NO_HELM = { HELM_BIN: "/nowhere/helm" };
const ON = "--set=crds.enabled=true";
const widgets = new Widgets("unit");
const upstream = new Templated("unit");
const crdlift = (args: string[], options = {}) =>
  run(process.execPath, [program, ...args], { allowFailure: true, ...options });

async function adopt(chart: string, ...flags: string[]) {
  const out = join(scratchFolder(), "out");
  return { out, ...(await crdlift(["adopt", chart, "--out", out, ...flags])) };
}

const shipped = async (chart: string, options: object = {}) =>
  loadRelease(await sourcesOf({ crds: [chart], ...options }));
const crdsOf = async (chart: string, options: object = {}) =>
  (await shipped(chart, options)).crds.map(({ crd }) => canonical(crd)).sort();
const isOwn = ({ metadata }) => metadata.labels?.["app.kubernetes.io/name"] !== "crdlift";

describe("adopt", () => {
  test.each(HELMS)("on %s, takes CRDs that are off by default, and is right for any values", async (helm) => {
    const source = upstream.chart(2);
    const { out, stdout } = await adopt(source);
    expect(stdout).toMatch(/ 3 of 3 CRDs\.\n$/);
    for (const set of ["crds.enabled=true,own=true", "pools.enabled=false"]) {
      const [before, after] = await Promise.all([
        render(source, [`--set=${set}`], helm),
        render(out, [`--set=${set}`], helm),
      ]);
      expect(after.filter(isOwn)).toEqual(before.filter(({ kind }) => kind === "Deployment"));
    }
    const options = { set: ["crds.enabled=true"], namespace: "apps" };
    expect(await crdsOf(out, options)).toEqual(await crdsOf(source, options));
    expect(await crdsOf(out, options)).toHaveLength(3);
  });

  test("takes a CRD that only Helm can see, and one in a List", async () => {
    const list = {
      apiVersion: "v1",
      kind: "List",
      items: [new Widgets("list").crd(["a"]), { apiVersion: "v1", kind: "Secret", metadata: { name: "s" } }],
    };
    const files = {
      "values.yaml": { extra: btoa(stringify(widgets.crd(["a"]))) },
      "templates/a.yaml": "{{ b64dec .Values.extra }}",
      "templates/b.yaml": `# {{ 1 }}\n${stringify(list)}`,
    };
    const { out, stdout } = await adopt(writeChart({ crdlift: false, files }));
    expect(stdout).toContain("2 of 2 CRDs");
    expect((await render(out)).filter(isOwn).map(({ kind }) => kind)).toEqual(["Secret"]);
  });

  test("keeps large templates out of the release Secret", async () => {
    const crd = widgets.crd(Array.from({ length: 400 }, (_, i) => `${"field".repeat(190)}${i}`));
    const { out } = await adopt(
      writeChart({ crdlift: false, files: { "templates/a.yaml": `# {{ 1 }}\n${stringify(crd)}` } }),
    );
    expect(existsSync(join(out, "crdlift/templates"))).toBe(false);
    expect((await shipped(out)).crds[0].crd.spec).toEqual(crd.spec);
  });

  test("refuses a CRD that can't move, by name, unless allowed", async () => {
    const sum = '# {{ include (printf "%s%s" .Template.BasePath "/crds/stores.yaml") . | len }}';
    const source = upstream.chart(2, { "templates/sum.yaml": sum });
    const refused = await adopt(source);
    expect(refused).toMatchObject({ code: 1, stdout: expect.stringMatching(`${upstream.stores.name}[^]*2 of 3 CRDs`) });
    expect(existsSync(refused.out)).toBe(false);
    expect((await adopt(source, "--allow=crd-not-moved")).code).toBe(0);
  });

  test("turns the chart's own CRD hook off, and leaves the resources that it is told to", async () => {
    const values = "# Kept.\nruntime: crio\ndriver: {enabled: true}\noperator:\n  upgradeCRD: true # too\n";
    const source = writeChart(
      { name: "upstream", crdlift: false, files: { "values.yaml": values } },
      new Upstream("unit").chart(2),
    );
    const kinds = async (...flags: string[]) =>
      (await render((await adopt(source, ...flags)).out)).filter(isOwn).map(({ kind }) => kind);
    expect(await kinds("--keep-resources=Setup")).toEqual(["Deployment", "Setup"]);
    expect(await kinds("--keep-resources")).toEqual(["Deployment", "Driver", "Setup"]);
    expect((await adopt(source, "--keep-resources=Setp")).code).toBe(2);
    expect(readFileSync(join((await adopt(source)).out, "values.yaml"), "utf8")).toBe(
      values.replace("CRD: true", "CRD: false"),
    );
  });
});

describe("a chart as input", () => {
  test("diff renders both charts with --set, and says when it needs Helm or values", async () => {
    const args = ["diff", upstream.chart(1), upstream.chart(2)];
    expect(await crdlift([...args, ON])).toMatchObject({ code: 1, stdout: expect.stringContaining("spec.legacy") });
    expect(await crdlift([...args, ON], { env: NO_HELM })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("takes Helm"),
    });
    expect((await crdlift([...args, "--set=pools.enabled=false"])).stderr).toContain(
      "--set or --values may turn them on",
    );
  });

  test("without Helm, --set still turns a subchart off", async () => {
    const chart = new Upstream("unit").chart(1);
    const crds = writeChart({
      crdlift: false,
      files: { "crds/a.yaml": new Upstream("unit").policies.crd(["runtime"]) },
    });
    const codes = [[], ["--set=discovery.enabled=false"]].map(
      async (set) => (await crdlift(["diff", chart, crds, ...set], { env: NO_HELM })).code,
    );
    expect(await Promise.all(codes)).toEqual([1, 0]);
  });

  test("patches apply as the hook's would, and resources come only with values", async () => {
    const chart = (from: string) =>
      writeChart({
        files: {
          "crdlift/crds/a.yaml": widgets.crd(["a"]),
          "crdlift/resources/a.yaml": widgets.object("own", { a: "{{ .Values.a }}" }),
          "values.yaml": {
            a: "default",
            crdlift: { crdPatches: { [widgets.name]: { metadata: { labels: { from } } } } },
          },
        },
      });
    expect(await shipped(chart("here"))).toMatchObject({
      crds: [{ crd: { metadata: { labels: { from: "here" } } } }],
      resources: undefined,
    });
    expect(await shipped(chart("{{ .Release.Namespace }}"), { namespace: "apps", set: ["a=mine"] })).toMatchObject({
      crds: [{ crd: { metadata: { labels: { from: "apps" } } } }],
      resources: [{ object: { spec: { a: "mine" } } }],
    });
  });

  test("--set is read as Helm reads it", async () => {
    const set = ["a.b=true,a.c=x\\,y", "k\\.io/n=007", "list={1,b},n=null"];
    expect(await readValues({ set })).toEqual({ a: { b: true, c: "x,y" }, "k.io/n": "007", list: [1, "b"], n: null });
    await expect(readValues({ set: ["a"] })).rejects.toThrow("KEY=VALUE");
  });
});

describe("inject", () => {
  const inject = (input: string, ...flags: string[]) =>
    crdlift(["inject", "--for=argocd", "--release=demo", "-n", "apps", ...flags], { input });
  const operator = operatorTemplate("operator:1").replace("{{ .Release.Name }}", "demo");
  const input = `# Kept.\n${operator}---\n${stringify(widgets.crd(["a"]))}---\n${stringify(widgets.object("own", { a: "1" }))}`;
  const kindsIn = (text: string) =>
    parseAllDocuments(text)
      .map((document) => document.toJS())
      .filter(isOwn)
      .map(({ kind }) => kind);

  test("leaves the other manifests as they are, and changes nothing the second time", async () => {
    const { stdout } = await inject(input);
    expect(kindsIn(stdout)).toEqual(["Deployment"]);
    expect(stdout).toContain(operator);
    expect(stdout).toContain("--wait-for=Deployment/operator");
    expect(parseAllDocuments((await inject(stdout)).stdout).map((d) => d.toJS())).toEqual(
      parseAllDocuments(stdout).map((d) => d.toJS()),
    );
    expect(kindsIn((await inject(input, "--keep-resources")).stdout)).toEqual(["Deployment", "Widget"]);
  });

  test.each([
    ["", "holds no manifest"],
    [input.replace("storage: true", "storage: false"), "standard input:"],
  ])("prints nothing to apply after bad input", async (text, reason) => {
    expect(await inject(text)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(reason) });
  });
});
