import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parseAllDocuments } from "yaml";
import { Converter } from "../../../hooks/src/convert/object.js";
import { convertText } from "../../../hooks/src/convert/text.js";
import { loaded } from "../../support/api-changes.js";
import { int, list, migrationText, object, offline, text, widgetCrd } from "../../support/authoring.js";
import { crdWith } from "../../support/crd.js";
import { run, toolPath } from "../../support/lab.js";
import { folderOf } from "../../unit/folder.js";

const steps = [
  { move: { from: "spec.size", to: "spec.resources.size" } },
  { move: { from: "spec.seconds", to: "spec.millis", value: "self * 1000" } },
  { move: { from: "spec.rules[*].host", to: "spec.rules[*].hostname" } },
  { map: { path: "spec.mode", values: { Fast: "Performance" } } },
  { drop: { path: "spec.legacy" } },
  { default: { path: "spec.replicas", value: 3 } },
];
const fields = { resources: object({ size: int }), millis: int, rules: list(object({ name: text, hostname: text })) };
const crd = widgetCrd(
  object(
    { ...fields, mode: text, replicas: int, owner: text, tls: object({ ca: text, key: text }) },
    { required: ["replicas", "owner"] },
  ),
  "v1",
);
const converter = new Converter({ crds: [{ crd: JSON.parse(crd) }], migrations: [loaded({ steps })] });

const widget = (spec: string, name = "w") =>
  `apiVersion: example.com/v1beta2\nkind: Widget\nmetadata:\n  name: ${name}\nspec:\n${spec.replace(/^/gm, "  ")}\n`;
const BASE = {
  "base/kustomization.yaml": "resources: [widgets.yaml, map.yaml]\n",
  "base/widgets.yaml": `${widget("owner: a\nreplicas: 10\nsize: 1\nseconds: 5\nlegacy: x\ntls: {ca: a, key: b}\nrules:\n- {name: a, host: a}")}---\n${widget("owner: b\nseconds: 1", "bare")}`,
  "base/map.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: w}\n",
};
const overlay = (config: string, files: Record<string, string> = {}, name = "prod") => ({
  [`${name}/kustomization.yaml`]: `resources:\n  - ../base\n${config}\n`,
  ...Object.fromEntries(Object.entries(files).map(([file, content]) => [`${name}/${file}`, content])),
});
const merging = (spec: string, name = "w", folder = "prod") =>
  overlay("patches:\n  - path: p.yaml", { "p.yaml": widget(spec, name) }, folder);
const operating = (operations: string, target: string, folder: string) =>
  overlay(`patches:\n  - target: {${target}}\n    patch: |-\n${operations.replace(/^/gm, "      ")}`, {}, folder);

const repository = (files: Record<string, string>) =>
  folderOf({ ".git/HEAD": "", ".new/crd.json": crd, ".new/m.yaml": migrationText(steps), ...files });
const convert = (dir: string, ...args: string[]) =>
  offline(dir, "convert", ...args, "--crds=.new/crd.json", "--migrations=.new/m.yaml");
const contents = (dir: string) =>
  Object.fromEntries(
    readdirSync(dir, { recursive: true }).flatMap((file) =>
      statSync(join(dir, file)).isFile() ? [[file, readFileSync(join(dir, file), "utf8")]] : [],
    ),
  );

async function built(dir: string, folder: string) {
  const { stdout } = await run(await toolPath("kubectl"), ["kustomize", join(dir, folder)]);
  const key = ({ kind, metadata }) => `${kind} ${metadata.name}`;
  return parseAllDocuments(stdout)
    .map((document) => document.toJS())
    .sort((a, b) => key(a).localeCompare(key(b)));
}

/** Converts a repository, and holds what kubectl builds from it against the converted objects of what it built before. */
async function expectConverted(files: Record<string, string>, folders: string[]) {
  const dir = repository(files);
  const before = await Promise.all(folders.map((folder) => built(dir, folder)));
  expect(await convert(dir, ".", "--write")).toMatchObject({ errors: [], code: 0 });
  for (const [i, folder] of folders.entries())
    expect({ [folder]: await built(dir, folder) }).toEqual({
      [folder]: before[i].map((one) => converter.convert(one)?.after ?? one),
    });
  expect(await convert(dir, ".", "--check")).toMatchObject({ errors: [], code: 0 });
  return contents(dir);
}

test("overlays with merge patches build to the converted objects, and no default gets into a patch", async () => {
  const overlays = {
    ...merging("# more room\nsize: 2 # for now", "w", "moved"),
    ...merging("size: null\nlegacy: null", "w", "deleted"),
    ...merging("replicas: null", "w", "defaulted"),
    ...merging("seconds: 5\nmode: Fast", "w", "pinned"),
    ...merging("rules:\n- {name: b, host: b}\ntls: {$patch: replace, ca: c}", "w", "replaced"),
    ...merging("tls: {$patch: delete}\nlegacy: y", "w", "directed"),
    ...overlay(
      "patchesStrategicMerge: [p.yaml]",
      { "p.yaml": `${widget("size: 4", "bare")}---\n$patch: delete\n${widget("").replace(/spec[^]*/, "")}` },
      "legacy",
    ),
    ...overlay(
      "patches:\n  - {path: p.yaml, target: {version: v1beta2, kind: Widget}}",
      { "p.yaml": widget("size: 9", "any") },
      "targeted",
    ),
  };
  const files = await expectConverted({ ...BASE, ...overlays }, [
    "base",
    ...new Set(Object.keys(overlays).map((file) => file.split("/")[0])),
  ]);
  const converted = (spec: string) => widget(spec).replace("v1beta2", "v1");
  expect(files["moved/p.yaml"]).toBe(converted("resources:\n  # more room\n  size: 2 # for now"));
  // It has the base's value today, and is there for the day when the base changes.
  expect(files["pinned/p.yaml"]).toBe(converted("millis: 5000\nmode: Performance"));
  expect(files["targeted/kustomization.yaml"]).toContain("target: {version: v1, kind: Widget}");
});

test("JSON patches and their targets follow their fields", async () => {
  const W = "group: example.com, version: v1beta2, kind: Widget, name: w";
  const overlays = {
    ...operating("# slower\n- op: replace\n  path: /spec/seconds\n  value: 7", W, "computed"),
    ...operating(
      "- {op: add, path: /spec/rules/-, value: {host: b}}\n- {op: replace, path: /spec/rules/0/host, value: c}",
      W,
      "listed",
    ),
    ...operating(
      "- {op: test, path: /spec/size, value: 1}\n- {op: remove, path: /spec/size}\n- {op: remove, path: /spec/replicas}",
      W,
      "removed",
    ),
    ...operating("- {op: add, path: /spec/size, value: 2}", "kind: Widget, name: bare", "added"),
    ...operating("- {op: remove, path: /spec/legacy}", W, "emptied"),
    ...operating("- {op: copy, from: /spec/seconds, path: /spec/size}", W, "copied"),
    ...overlay(
      `patchesJson6902:\n  - {path: p.json, target: {${W}}}`,
      { "p.json": '[{"op": "replace", "path": "/spec/size", "value": 6}]\n' },
      "filed",
    ),
  };
  const files = await expectConverted({ ...BASE, ...overlays }, [
    ...new Set(Object.keys(overlays).map((file) => file.split("/")[0])),
  ]);
  expect(files["computed/kustomization.yaml"]).toContain(
    "      # slower\n      - op: replace\n        path: /spec/millis\n        value: 7000\n",
  );
  expect(files["listed/kustomization.yaml"]).toContain("path: /spec/rules/-, value: {hostname: b}");
  expect(files["filed/p.json"]).toBe('[{"op": "replace", "path": "/spec/resources/size", "value": 6}]\n');
});

test("components, prefixes and labels are followed, and a base may leave a required field to its overlays", async () => {
  await expectConverted(
    {
      "base/kustomization.yaml":
        "resources: [w.yaml]\nnamePrefix: a-\nnamespace: shop\nlabels: [{pairs: {tier: gold}}]\n",
      "base/w.yaml": widget("size: 1"),
      "big/kustomization.yaml": `apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches:\n  - target: {labelSelector: "tier in (gold)"}\n    patch: |\n${widget("size: 50", "any").trimEnd().replace(/^/gm, "      ")}\n`,
      ...overlay("components: [../big]\npatches: [{path: p.yaml}]", { "p.yaml": widget("owner: me\nseconds: 2") }),
    },
    ["prod"],
  );
});

const REPLACED =
  "replacements:\n  - source: {kind: Widget, name: w, fieldPath: spec.size}\n    targets: [{select: {kind: Widget, name: w}, fieldPaths: [spec.replicas]}]";

// prettier-ignore
test.each([
  ["a replacement names a moved field", overlay(REPLACED), ".", "its replacements name spec.size"],
  ["one patch would need two forms", operating("- {op: add, path: /spec/rules, value: []}\n- {op: copy, from: /spec/seconds, path: /spec/size}", "kind: Widget", "prod"), ".", "has no new form"],
  ["a patch is for a remote base", { "prod/kustomization.yaml": "resources: [../base, https://example.com/repo]\npatches: [{path: p.yaml}]", "prod/p.yaml": widget("size: 2", "far") }, ".", "can't see"],
  ["an overlay's result is invalid", merging("owner: null"), ".", "one of its objects can't be converted"],
  ["a transformer is not known", overlay("transformers: [t.yaml]", { "t.yaml": "{apiVersion: builtin, kind: PatchTransformer, path: p.yaml}", "p.yaml": widget("size: 2") }), ".", "can't tell what its transformers do"],
  ["an overlay is not among the paths", merging("size: 2"), "base", "prod/p.yaml must change with it"],
  ["the base is not among the paths", merging("size: 2"), "prod/p.yaml", "base/widgets.yaml must change with it"],
  ["a kustomization can't be read", overlay("patches: [", { "p.yaml": widget("owner: b") }), "prod/p.yaml", "may be a patch"],
])("nothing is written where %s", async (_, files, path, reason) => {
  const dir = repository({ ...BASE, ...files });
  const before = contents(dir);
  const { code, errors } = await convert(dir, path, "--write");
  expect(errors).toContainEqual(expect.objectContaining({ code: "kustomization-not-converted", message: expect.stringContaining(reason) }));
  expect({ code, files: contents(dir) }).toEqual({ code: 1, files: before });
});

test("a kustomization that shares nothing with a doubtful one is still converted", async () => {
  const dir = repository({
    ...BASE,
    ...overlay(REPLACED),
    "other/kustomization.yaml": "resources: [w.yaml]",
    "other/w.yaml": widget("owner: a"),
  });
  expect((await convert(dir, ".", "--write")).steps).toMatchObject([{ object: "other/w.yaml" }]);
});

test("resources and patches inside other objects are named, and fail the check", async () => {
  const indented = (content: string, by: number) => content.trimEnd().replace(/^/gm, " ".repeat(by));
  const dir = repository({
    "release.yaml": `apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: shop}\nspec:\n  values:\n    extraObjects:\n      -\n${indented(widget("size: 1"), 8)}\n  postRenderers:\n    - kustomize:\n        patches: [{target: {kind: Widget}, patch: "[{op: remove, path: /spec/size}]"}]\n`,
    "map.yaml": `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: m}\ndata:\n  old.yaml: |\n${indented(widget("size: 1"), 4)}\n  new.yaml: |\n${indented(widget("replicas: 1").replace("v1beta2", "v1"), 4)}\n`,
  });
  const { code, findings } = await convert(dir, ".", "--check");
  expect({ code, named: findings.map(({ code, object, path }) => [code, object, path]) }).toEqual({
    code: 1,
    named: [
      ["resource-embedded", "map.yaml:1 (ConfigMap m)", 'data["old.yaml"]'],
      ["resource-embedded", "release.yaml:1 (HelmRelease shop)", "spec.values.extraObjects[0]"],
      ["resource-embedded", "release.yaml:1 (HelmRelease shop)", "spec.postRenderers[0].kustomize.patches[0]"],
    ],
  });
});

test("a null gets the default, and a typed list the new apiVersion", () => {
  expect(convertText(widget("owner: a\nreplicas:"), "a.yaml", converter)).toMatchObject({
    text: widget("owner: a\nreplicas: 3").replace("v1beta2", "v1"),
    findings: [],
  });
  for (const items of ["[]", "[{apiVersion: example.com/v1beta2, kind: Widget, spec: {owner: a, replicas: 1}}]"]) {
    const typed = `apiVersion: example.com/v1beta2\nkind: WidgetList\nitems: ${items}\n`;
    expect(convertText(typed, "a.yaml", converter)).toMatchObject({
      text: typed.replaceAll("v1beta2", "v1"),
      objects: 1,
    });
  }
});

test("--to-version picks a served version, with the steps that lead to its shape", async () => {
  const both = JSON.parse(widgetCrd(object({ size: int }), "v1alpha1", "v1beta2"));
  both.spec.versions.push({ ...JSON.parse(crd).spec.versions[0], storage: false });
  const dir = repository({
    ".new/crd.json": JSON.stringify(both),
    "w.yaml": widget("owner: a\nsize: 1"),
    "old.yaml": widget("size: 1"),
  });
  const to = async (file: string, version: string) =>
    (await convert(dir, file, `--to-version=${version}`)).steps[0].text;
  expect(await to("w.yaml", "v1")).toBe(
    widget("owner: a\nresources:\n  size: 1\nreplicas: 3").replace("v1beta2", "v1"),
  );
  expect(await to("old.yaml", "v1alpha1")).toBe(widget("size: 1").replace("v1beta2", "v1alpha1"));
  expect(await convert(dir, "w.yaml", "--to-version=v2")).toMatchObject({ code: 2 });
});

test("a manifest in Traefik's old group gets the migration named, which runs only when it is given", async () => {
  const middleware = "apiVersion: traefik.containo.us/v1alpha1\nkind: Middleware\nmetadata: {name: m}\n";
  const next = JSON.stringify(crdWith(object({}), "Middleware", "traefik.io", ["v1alpha1"]));
  const dir = folderOf({ "crd.json": next, "m.yaml": middleware });
  const unasked = await offline(dir, "convert", "m.yaml", "--crds=crd.json");
  expect(unasked).toMatchObject({ steps: [], findings: [{ code: "migration-available" }] });
  const [, path] = /--migrations (\S+),/.exec(unasked.findings[0].remedy);
  expect((await offline(dir, "convert", "m.yaml", "--crds=crd.json", `--migrations=${path}`)).steps).toMatchObject([
    { text: middleware.replace("traefik.containo.us", "traefik.io") },
  ]);
});
