import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { parseAllDocuments, stringify } from "yaml";
import { filesHeldBy } from "../../../hooks/src/helm/payload.js";
import { program } from "../../support/cli.js";
import { scratchFolder, Widgets, writeChart } from "../../support/helm-charts.js";
import { adoptedChart, HELMS, render } from "../../support/helm.js";
import { run, toolPath } from "../../support/lab.js";
import { injected, objectsUnder, postBuild } from "../../support/stages.js";
import { Upstream } from "../chart/upstream-chart.js";

const env = { HELM_BIN: await toolPath("helm3") };
const crdlift = (args: string[], options = {}) =>
  run(process.execPath, [program, ...args], { allowFailure: true, env, ...options });
const parsed = (text: string) =>
  parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter(Boolean)
    .flatMap((object) => object.items ?? object);
const [widgets, gadgets, gizmos] = ["Widget", "Gadget", "Gizmo"].map((kind) => new Widgets("sorted", kind));
const stream = (...objects: object[]) => objects.map((object) => stringify(object)).join("---\n");
const isOfHook = ({ metadata }) => metadata.labels?.["app.kubernetes.io/name"] === "crdlift";

/** What the Jobs would unpack from these objects, under one folder. */
function held(objects, folder: string) {
  const holders = objects
    .filter((object) => isOfHook(object) && /-(files|resources|variables)-\d+$/.test(object.metadata.name))
    .map(({ stringData, ...object }) => (stringData ? { ...object, kind: "ConfigMap", data: stringData } : object));
  return [...filesHeldBy(holders)].flatMap(([path, bytes]) =>
    path.startsWith(folder) ? parsed(bytes.toString()) : [],
  );
}

describe("one set of templates is sorted alike by", () => {
  const named = (kind: string, name: string, more = {}) => ({ apiVersion: "v1", kind, metadata: { name }, ...more });
  const annotated = (name: string, annotations: object) => ({
    ...widgets.object(name, {}),
    metadata: { name, annotations },
  });
  const templates = {
    "mixed.yaml": `# {{ 1 }}\n${stream(widgets.crd(["a"]), named("Secret", "beside"), widgets.object("plain", {}))}`,
    "list.yaml": stringify({
      apiVersion: "v1",
      kind: "List",
      items: [gadgets.crd(["a"]), gadgets.object("listed", {}), named("Secret", "listed-too")],
    }),
    "json.yaml": `${JSON.stringify(gizmos.crd(["a"]))}\n---\n${JSON.stringify(gizmos.object("json", {}))}\n`,
    "crlf.yaml": stream(named("Secret", "crlf-too"), widgets.object("crlf", {})).replaceAll("\n", "\r\n"),
    "quoted.yaml": stream(
      named("ConfigMap", "as-text", {
        data: { a: stream(new Widgets("text").crd(["a"]), widgets.object("text", {})) },
      }),
    ),
    "namesake.yaml": stream(new Widgets("other").object("namesake", {})),
    "hooks.yaml": stream(
      annotated("helm-hook", { "helm.sh/hook": "test" }),
      annotated("argo-hook", { "argocd.argoproj.io/hook": "PostSync" }),
    ),
    "migration.yaml": stream(widgets.move("spec.old", "spec.a")),
  };
  const under = (folder: string) =>
    Object.fromEntries(Object.entries(templates).map(([name, text]) => [`${folder}/${name}`, text]));
  const names = (objects) => objects.map(({ metadata }) => metadata.name).sort();
  const expected = {
    crds: [gadgets.name, gizmos.name, widgets.name],
    carried: ["crlf", "json", "listed", "plain"],
    migrations: ["rename"],
    rest: ["argo-hook", "as-text", "beside", "crlf-too", "helm-hook", "listed-too", "namesake"],
  };
  const sorted = (objects) => ({
    crds: names(held(objects, "crds/").filter(({ kind }) => kind === "CustomResourceDefinition")),
    carried: names(held(objects, "resources/")),
    migrations: names(held(objects, "migrations/")),
    rest: names(objects.filter((object) => !isOfHook(object))),
  });
  const upstream = () => writeChart({ crdlift: false, files: under("templates") });
  const manifest = async () => (await run(env.HELM_BIN, ["template", upstream()])).stdout;

  test.each(HELMS)("the library chart, on %s", async (helm) => {
    expect(sorted(await render(writeChart({ files: under("crdlift/templates") }), [], helm))).toEqual(expected);
  });

  test("adopt", async () => expect(sorted(await render(await adoptedChart(upstream())))).toEqual(expected));

  test("inject", async () => {
    const { stdout } = await crdlift(["inject", "--for=argocd", "--release=demo", "-n", "apps"], {
      input: await manifest(),
    });
    expect(sorted(parsed(stdout))).toEqual(expected);
  });

  test("the plugin's post-renderer, which leaves the resources to Helm", async () => {
    const [task, resultFile] = ["task", "result"].map((name) => join(scratchFolder(), name));
    writeFileSync(task, JSON.stringify({ theirs: [], resultFile }));
    const { stdout } = await crdlift(["helm", "post-render", task], { input: await manifest() });
    const { crds, migrations } = JSON.parse(readFileSync(resultFile, "utf8"));
    expect([crds, migrations].map((found) => names(found.map(({ object }) => object)))).toEqual([
      expected.crds,
      expected.migrations,
    ]);
    expect(names(parsed(stdout))).toEqual([...expected.rest, ...expected.carried].sort());
  });
});

describe("inject", () => {
  test("prints no single stream, unless it is for Argo CD", async () => {
    const result = await crdlift(["inject", "--release=demo", "-n", "apps"], { input: stream(widgets.crd(["a"])) });
    expect(result).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("--out DIR") });
  });

  test("leaves Flux's postBuild to substitute just what it would without inject", async () => {
    const optedOut = (object) => ({
      ...object,
      metadata: { ...object.metadata, annotations: { "kustomize.toolkit.fluxcd.io/substitute": "disabled" } },
    });
    const described = (kind: Widgets) =>
      JSON.parse(JSON.stringify(kind.crd(["a"])).replace('"a":{', '"a":{"description":"as ${n}",'));
    const long = Object.fromEntries(
      Array.from({ length: 3_000 }, (_, i) => [`key${i}`, "a: ${n}\nb: $${n}\n".repeat(5)]),
    );
    const crds = [described(widgets), optedOut(described(gadgets))];
    const resources = [
      widgets.object("open", { count: "${n}", long }),
      optedOut(widgets.object("closed", { a: "${n}" })),
    ];
    const support = objectsUnder(join(await injected(stream(...crds, ...resources), "apps"), "pre"));
    const built = postBuild(support, { n: "3" });
    expect(held(built, "crds/")).toEqual(postBuild(crds, { n: "3" }));
    expect(held(built, "resources/")).toEqual(postBuild(resources, { n: "3" }));
    expect(held(built, "resources/")[0].spec.count).toBe(3);
    const unchanged = (objects) => objects.filter(({ metadata }) => !metadata.name.includes("-variables-"));
    expect(unchanged(built)).toEqual(unchanged(support));
  });

  test("orders the hooks of a chart that already has them, and keeps the namespace in both applies", async () => {
    const chart = writeChart({
      files: {
        "crdlift/crds/a.yaml": widgets.crd(["a"]),
        "templates/a.yaml": { apiVersion: "v1", kind: "Namespace", metadata: { name: "apps" } },
      },
    });
    const out = await injected((await run(env.HELM_BIN, ["template", "demo", chart, "-n", "apps"])).stdout, "apps");
    const kinds = (stage: string, ...wanted: string[]) =>
      objectsUnder(join(out, stage))
        .map(({ kind }) => kind)
        .filter((kind) => wanted.includes(kind));
    expect(["pre", "main", "post"].map((stage) => kinds(stage, "Job", "Pod", "Namespace"))).toEqual([
      ["Namespace", "Job"],
      ["Namespace"],
      ["Job"],
    ]);
  });

  test("refuses manifests whose own hook writes CRDs, unless that is allowed", async () => {
    const args = ["template", new Upstream("hooked").chart(1), "--include-crds", "--set=operator.upgradeCRD=true"];
    const { stdout: input } = await run(env.HELM_BIN, args);
    await expect(injected(input, "apps")).rejects.toThrow("own-crd-hook");
    await injected(input, "apps", "--set=crdlift.allow={own-crd-hook}");
  });
});

describe("Argo CD's plugin", () => {
  const generate = (cwd: string, ...parameters: object[]) => {
    const application = {
      ARGOCD_APP_NAME: "east",
      ARGOCD_APP_NAMESPACE: "apps",
      ARGOCD_APP_PARAMETERS: JSON.stringify(parameters),
    };
    return crdlift(["argocd-generate"], { cwd, env: { ...env, ...application, SIDECAR: "secret" } });
  };
  const chart = new Upstream("argo").chart(1);

  test.each([
    [{ name: "values", map: { runtime: "crio" } }, "has to be `string`"],
    [{ name: "valueFiles", string: "prod.yaml" }, "has to be `array`"],
    [{ name: "set", array: ["runtime=crio"] }, "has to be `map`"],
    [{ name: "valueFiles", array: ["$values/prod.yaml"] }, "Put its text in the parameter values"],
  ])("refuses the parameter %j", async (parameter, message) => {
    expect(await generate(chart, parameter)).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
  });

  test("expands the build environment in set, and turns the chart's own CRD hook off", async () => {
    const map = {
      runtime: "$ARGOCD_APP_NAME-${ARGOCD_APP_NAMESPACE}-$$ARGOCD_APP_NAME-$SIDECAR",
      "operator.upgradeCRD": "true",
    };
    const objects = parsed((await generate(chart, { name: "set", map })).stdout);
    expect(held(objects, "resources/")[0].spec.runtime).toBe("east-apps-$ARGOCD_APP_NAME-$SIDECAR");
    expect(objects.filter((object) => !isOfHook(object)).map(({ kind }) => kind)).toEqual(["Deployment"]);
  });
});
