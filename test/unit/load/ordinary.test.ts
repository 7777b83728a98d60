import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parse, stringify } from "yaml";
import { loadRelease, readSources } from "../../../hooks/src/load/release.js";
import { schemaOf } from "../../../hooks/src/model/crd.js";
import { stringifyJson } from "../../../hooks/src/model/json.js";
import { folderOf } from "../folder.js";
import { crdsOf, crdText, load, loadBeside, loadCrdFiles, migrationText, resourceText } from "./samples.js";

const text = crdText();
const crd = parse(text);
const json = JSON.stringify(crd, undefined, "\t");
const utf16 = (content: string) => Buffer.from(content.replaceAll("\n", "\r\n"), "utf16le");
const exported = {
  ...crd,
  metadata: {
    ...crd.metadata,
    uid: "1",
    resourceVersion: "2",
    generation: 3,
    managedFields: [{ manager: "kubectl" }],
    annotations: { "kubectl.kubernetes.io/last-applied-configuration": "{}" },
  },
  status: { storedVersions: ["v0"] },
};

test.each<[string, Record<string, string | Buffer>]>([
  ["a byte order mark", { "a.yaml": `\uFEFF${text}` }],
  ["CRLF", { "a.yaml": text.replaceAll("\n", "\r\n") }],
  ["UTF-16 from PowerShell", { "a.yaml": utf16(`\uFEFF${text}`) }],
  ["big-endian UTF-16", { "a.yaml": utf16(`\uFEFF${text}`).swap16() }],
  ["JSON in UTF-16 with no mark", { "a.json": utf16(json) }],
  [".yml", { "a.yml": text }],
  [".YAML", { "A.YAML": text }],
  [".json", { "a.json": json }],
  ["JSON values in a row", { "a.json": json + json }],
  [
    "empty and comment-only documents",
    { "a.yaml": `%YAML 1.1\n---\n---\n# none\n--- # here\n${text}...\n---\n`, "b.yaml": "" },
  ],
  ["the same CRD twice", { "a.yaml": `${text}---\n${text}`, "b.json": json }],
  [
    "anchors and merge keys",
    { "a.yaml": crdText("{<<: *type}").replace("metadata:", "x: &type {type: object}\nmetadata:") },
  ],
  ["a List", { "a.yaml": stringify({ apiVersion: "v1", kind: "List", items: [crd] }) }],
  ["kubectl get -o yaml", { "a.yaml": stringify({ apiVersion: "v1", kind: "List", items: [exported] }) }],
  [
    "a generator's leftovers",
    { "a.yaml": `${text.replace("metadata:", "metadata:\n  creationTimestamp: null")}status:\n  storedVersions: []\n` },
  ],
  ["nested folders", { "x/y/a.yaml": text }],
])("%s gives the same CRD as a clean file", async (_, files) => {
  expect(crdsOf(await loadCrdFiles(files))).toEqual([crd]);
});

test("many documents give many CRDs", async () => {
  const { crds } = await loadCrdFiles({ "a.yaml": `${text}---\n${crdText(undefined, "gadgets")}` });
  expect(crds.map(({ crd, location }) => [crd.spec.names.plural, location.line])).toEqual([
    ["widgets", 1],
    ["gadgets", 23],
  ]);
});

test("a linked folder is followed, and a link back up is not", async () => {
  const dir = folderOf({});
  symlinkSync(folderOf({ "a.yaml": text }), join(dir, "linked"));
  symlinkSync(dir, join(dir, "loop"));
  expect(crdsOf(await load({ crds: [dir] }))).toEqual([crd]);
});

test("a mounted ConfigMap's files are read once", async () => {
  const dir = folderOf({ "..2024_01_01/a.yaml": text, "..2023_01_01/a.yaml": crdText("{type: string}") });
  symlinkSync("..2024_01_01", join(dir, "..data"));
  symlinkSync("..data/a.yaml", join(dir, "a.yaml"));
  expect(await load({ crds: [dir] })).toMatchObject({ crds: [{ crd }], findings: [] });
});

test("a README, a kustomization and other kinds are skipped, and said so", async () => {
  const files = {
    "a.yaml": text,
    "README.md": "# {{",
    "kustomization.yaml": "resources: [a.yaml]",
    "b.yaml": resourceText("{}"),
  };
  const release = await loadCrdFiles(files);
  expect(crdsOf(release)).toEqual([crd]);
  expect(release.findings.map(({ code, message }) => `${code} ${message}`)).toEqual([
    expect.stringMatching(/^input-skipped .*README.md/),
    expect.stringMatching(/^input-skipped .*b.yaml:1 \(Widget\).*kustomization.yaml/),
  ]);
});

test("an empty migrations file is no error, and is said so", async () => {
  expect((await loadBeside("migrations", "")).findings).toMatchObject([{ code: "input-skipped" }]);
});

test("integers above 2^53 stay exact in schemas, objects and migrations", async () => {
  const big = "9007199254740993";
  const [yaml] = crdsOf(await loadCrdFiles({ "a.yaml": crdText(`{type: integer, maximum: ${big}}`) }));
  const [again] = crdsOf(await loadCrdFiles({ "a.json": stringifyJson(yaml) }));
  expect(schemaOf(again.spec.versions[0]).properties!.spec.maximum).toBe(BigInt(big));
  expect((await loadBeside("resources", resourceText(big))).resources![0].object.spec).toBe(BigInt(big));
  const { migrations } = await loadBeside("migrations", migrationText(`default: {path: spec.a, value: ${big}}`));
  expect(stringifyJson(migrations[0].steps)).toContain(`"value":${big}`);
});

test("__proto__ and constructor are ordinary field names", async () => {
  const fields = "{type: object, properties: {__proto__: {type: string}, constructor: {type: string}}}";
  const [loaded] = crdsOf(await loadCrdFiles({ "a.yaml": crdText(fields) }));
  expect(Object.keys(schemaOf(loaded.spec.versions[0]).properties!.spec.properties!)).toEqual([
    "__proto__",
    "constructor",
  ]);
  const { resources } = await loadBeside("resources", resourceText("{<<: {__proto__: {polluted: 1}}}"));
  expect(stringifyJson(resources![0].object.spec)).toBe(`{"__proto__":{"polluted":1}}`);
  expect({}).not.toHaveProperty("polluted");
});

test("a document that the cluster already has is not parsed", async () => {
  const sources = await readSources({ crds: [folderOf({ "a.yaml": "{ not: [ yaml" })], migrations: [], resources: [] });
  expect(crdsOf(loadRelease(sources, new Map([[sources.crdDigests[0], crd]])))).toEqual([crd]);
});

test("a pack of format v1, as charts have committed it, still opens", async () => {
  expect(crdsOf(await load({ crds: [join(import.meta.dirname, "../../fixtures/packs/v1.pack.json")] }))).toEqual([crd]);
});
