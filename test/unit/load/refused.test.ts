import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { brotliCompressSync, constants, gzipSync } from "node:zlib";
import { describe, expect, test } from "@jest/globals";
import { Header } from "tar/header";
import { LIMITS } from "../../../hooks/src/load/limits.js";
import { writePack } from "../../../hooks/src/load/pack.js";
import { InputError } from "../../../hooks/src/model/input-error.js";
import { repositoryRoot, run } from "../../support/lab.js";
import { folderOf } from "../folder.js";
import { crdText, load, loadBeside, loadCrdFiles, migrationText, resourceText } from "./samples.js";

const text = crdText();

async function refusal(loading: Promise<unknown>): Promise<string> {
  const error = await loading.catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  return (error as InputError).message;
}

test.each<[string, Record<string, string | Buffer>, RegExp]>([
  ["broken YAML", { "a.yaml": `${text}---\na: 1\n b: 2\n` }, /a.yaml:24: is not valid YAML/],
  ["a template's action", { "a.yaml": `{{- if .Values.on }}\n${text}{{- end }}\n` }, /a.yaml:1: holds an unrendered/],
  [
    "a template as a value",
    { "a.yaml": text.replace("Namespaced", "{{ .Values.scope }}") },
    /a.yaml:7: holds an unrendered/,
  ],
  ["a Markdown fence", { "a.yaml": `\`\`\`yaml\n${text}\`\`\`\n` }, /a.yaml:1: .*Markdown code fence/],
  ["a no-break space", { "a.yaml": text.replace("apiVersion: ", "apiVersion:\u00a0") }, /a.yaml:1: .*no-break space/],
  ["a quoted template", { "a.yaml": text.replace("Kwidgets", `"{{ .Values.kind }}"`) }, /a.yaml:9: .*unrendered/],
  [
    "v1beta1",
    { "a.yaml": text.replace("io/v1", "io/v1beta1") },
    /a.yaml:1: .*v1beta1, which Kubernetes stopped serving/,
  ],
  [
    "two different copies",
    { "a.yaml": text, "b.yaml": crdText("{type: string}") },
    /b.yaml:1: .* also in .*a.yaml:1, with different/,
  ],
  [
    "a misspelt kind",
    { "a.yaml": text.replace("CustomResourceDefinition", "CustomResource") },
    /a.yaml:2: kind must be/,
  ],
  ["a wrong name", { "a.yaml": text.replace("name: widgets.", "name: gadgets.") }, /a.yaml:4: metadata.name must be/],
  ["no storage version", { "a.yaml": text.replace("storage: true", "storage: false") }, /a.yaml:11: .*exactly one/],
  ["Latin-1", { "a.yaml": Buffer.from(text, "latin1") }, /a.yaml:18: is not UTF-8/],
  ["an empty folder", {}, /holds no CustomResourceDefinition/],
  ["only other kinds", { "a.yaml": resourceText("{}") }, /holds no CustomResourceDefinition.*Widget/],
])("%s is refused with its file, line and cause", async (_, files, message) => {
  expect(await refusal(loadCrdFiles(files))).toMatch(message);
});

test.each([
  ["mvoe: {from: spec.a, to: spec.b}", /a.yaml:7: spec.steps\[0\].mvoe is not a known key; did you mean "move"\?/],
  ["move: {form: spec.a, to: spec.b}", /a.yaml:7: .*did you mean "from"\?/],
  ["drop: {path: spec..a}", /a.yaml:7: .*is not a path/],
  ["drop: {path: metadata.name}", /can't touch apiVersion, kind or metadata/],
  [`move: {from: "spec.a[*].b", to: spec.c}`, /the same number of \[\*\]/],
  ["map: {path: spec.a, values: {a: b, b: c}}", /a second run would turn/],
])("the step %s is refused", async (step, message) => {
  expect(await refusal(loadBeside("migrations", migrationText(step)))).toMatch(message);
});

function archive(entries: { path: string; type?: "SymbolicLink"; content?: string }[]): Buffer {
  const blocks = entries.flatMap(({ path, type = "File" as const, content = "" }) => {
    const header = new Header({
      path,
      type,
      size: content.length,
      linkpath: type === "File" ? undefined : "/",
      mode: 0o644,
    });
    header.encode();
    return [header.block!, Buffer.from(content.padEnd(Math.ceil(content.length / 512) * 512, "\0"))];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

test.each([
  [{ path: "chart/../../outside" }, /outside the chart's folder/],
  [{ path: "/outside" }, /outside the chart's folder/],
  [{ path: "chart\\..\\..\\outside" }, /outside the chart's folder/],
  [{ path: "chart/link", type: "SymbolicLink" as const }, /a link or a device/],
])("a chart archive that holds %j is refused", async (entry, message) => {
  const dir = folderOf({ "a.tgz": archive([{ path: "chart/Chart.yaml", content: "name: a" }, entry]) });
  expect(await refusal(load({ crds: [join(dir, "a.tgz")] }))).toMatch(message);
});

describe("past a limit, the command exits 2 within a heap of 512 MiB", () => {
  const zeros = () => Buffer.alloc(LIMITS.unpackedBytes + 1);
  const laughs = Array.from({ length: 30 }, (_, i) => `a${i + 1}: &a${i + 1} [${`*a${i},`.repeat(9)}]\n`).join("");
  const bomb = () => {
    const data = brotliCompressSync(zeros(), { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } }).toString("base64");
    return JSON.stringify({ ...JSON.parse(writePack([], [])), data });
  };

  test.each<[string, string, () => string | Buffer | number, RegExp]>([
    ["size", "a.yaml", () => LIMITS.fileBytes + 1, /is larger than 64 MiB/],
    ["nesting in YAML", "a.yaml", () => `a: ${"[".repeat(1e6)}`, /a.yaml:1: is nested more than 200/],
    ["nesting in JSON", "a.json", () => "[".repeat(1e6), /is nested more than 200/],
    ["aliases", "a.yaml", () => `a0: &a0 lol\n${laughs}`, /aliases expand to more than 8 MiB/],
    ["tokens", "a.yaml", () => "- a\n".repeat(2e6), /more than 1000000 YAML tokens/],
    ["an archive's size", "a.tgz", () => gzipSync(zeros(), { level: 1 }), /unpacks to more than 100 MiB/],
    ["values in JSON", "a.json", () => `[${"{},".repeat(2e6)}{}]`, /more than 1000000 JSON values/],
    ["a pack's size", "a.pack.json", bomb, /unpacks to more than 100 MiB/],
  ])("%s", async (_, name, make, message) => {
    const file = join(folderOf({ [name]: "" }), name);
    const content = make();
    if (typeof content === "number") truncateSync(file, content);
    else writeFileSync(file, content);
    const args = ["--max-old-space-size=512", join(repositoryRoot, "dist/crdlift.js"), "diff", file, file];
    const { code, stderr } = await run(process.execPath, args, { allowFailure: true });
    expect(stderr).toMatch(message);
    expect(code).toBe(2);
  });
});
