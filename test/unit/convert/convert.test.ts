import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { stringify } from "yaml";
import { Converter } from "../../../hooks/src/convert/object.js";
import { rewrite } from "../../../hooks/src/convert/rewrite.js";
import { SavedText } from "../../../hooks/src/convert/saved-text.js";
import { convertText } from "../../../hooks/src/convert/text.js";
import { parseYaml } from "../../../hooks/src/load/yaml.js";
import { crdFor, loaded, migrationFor } from "../../support/api-changes.js";
import { program } from "../../support/cli.js";
import { run } from "../../support/lab.js";
import { folderOf } from "../folder.js";

const steps = [
  { move: { from: "spec.size", to: "spec.resources.size" } },
  { move: { from: "spec.rules[*].host", to: "spec.rules[*].hostname" } },
  { move: { from: "spec.tls", to: "spec.security.tls" } },
  { map: { path: "spec.mode", values: { Fast: "on" } } },
  { drop: { path: "spec.legacy" } },
];
const crd = crdFor([
  {
    spec: {
      resources: { size: 1 },
      rules: [{ hostname: "", port: 1 }],
      security: { tls: { ca: "" } },
      mode: "",
      note: "",
    },
  },
]);
const converter = new Converter({ crds: [{ crd }], migrations: [loaded({ steps })] });
const convert = (text: string) => convertText(text, "a.yaml", converter);
const head = (version: string) => `apiVersion: example.com/${version}\nkind: Widget\nmetadata: {name: w}\n`;
const [OLD, NEW] = [`${head("v1")}spec:\n  size: 1\n`, `${head("v2")}spec:\n  resources:\n    size: 1\n`];

test("comments, key order, quotes, indentation and other documents stay", () => {
  const around = (text: string) => `# top\n---\nkind:   ConfigMap\ndata: {a:  0x10}\n--- # ours\n${text}\n# end\n...\n`;
  const before = `${head("v1")}spec:
    # how big
    size: 0x10  # hex

    legacy: true # why
    rules:
    - host: 'a'   # first
      port: 1
    # second
    -   port: 2
        host: b
    - {host: c, port: 3}
    tls:  # secure
        ca: |
            # not a comment
            text
    mode: Fast
    note: >-
      folded
`;
  const after = `${head("v2")}spec:
    resources:
        # how big
        size: 0x10  # hex
    # why
    rules:
    - hostname: 'a'   # first
      port: 1
    # second
    -   port: 2
        hostname: b
    - {hostname: c, port: 3}
    security:
        tls:  # secure
            ca: |
                # not a comment
                text
    mode: "on"
    note: >-
      folded
`;
  expect(convert(around(before))).toEqual({ text: around(after), objects: 1, findings: [] });
});

test.each([undefined, 2, "\t"])("JSON keeps its indentation of %j", (indent) => {
  const [before, after] = [OLD, NEW].map((text) =>
    JSON.stringify(parseYaml({ text: `${text}  note: x\n` }), undefined, indent),
  );
  expect(convert(`${before}\n${before}`).text).toBe(`${after}\n${after}`);
});

test("the items of a List are converted", () => {
  const list = (text: string) =>
    `apiVersion: v1\nkind: List\nitems:\n- kind: Secret\n- ${text.trim().replaceAll("\n", "\n  ")}\n`;
  expect(convert(list(OLD)).text).toBe(list(NEW));
  const typed = (version: string, spec: string) =>
    `apiVersion: example.com/${version}\nkind: WidgetList\nitems:\n- spec: ${spec}\n`;
  expect(convert(typed("v1", "{size: 1}")).text).toBe(typed("v2", "{resources: {size: 1}}"));
});

test.each(["WIDGET", "Widgets", '" Widget "'])("the kind %s of the CRDs' own group is left, with a warning", (kind) => {
  const text = OLD.replace("Widget", kind);
  expect(convert(text)).toMatchObject({ text, objects: 0, findings: [{ code: "input-skipped", severity: "warning" }] });
});

test("a value that is computed in place is converted once, where a condition tells it from its result", () => {
  const step = { move: { from: "spec.note", to: "spec.note", value: "self + 's'" }, when: "!self.endsWith('s')" };
  const guarded = new Converter({ crds: [{ crd }], migrations: [loaded({ steps: [step] })] });
  for (const note of ["cat", "cats"])
    expect(convertText(`${head("v1")}spec:\n  note: ${note}\n`, "a.yaml", guarded).text).toContain("note: cats\n");
});

test("a value that is wrapped in place has its comments once", () => {
  const source = { file: "a", line: 1, text: "a: 1\n# above\nport: 80 # beside\n" };
  const moves = [{ from: ["port"], to: ["port", "number"] }];
  const text = rewrite(source, { a: 1, port: 80 }, { a: 1, port: { number: 80 } }, moves);
  expect(text).toBe("a: 1\n# above\nport: # beside\n  number: 80\n");
});

test("an alias stays, unless its anchor goes", () => {
  expect(convert(`${head("v1")}spec:\n  note: &a x\n  mode: *a\n`).text).toContain("note: &a x\n  mode: *a\n");
  expect(convert(`${head("v1")}spec:\n  legacy: &a x\n  mode: *a\n`).text).toBe(`${head("v2")}spec:\n  mode: x\n`);
});

test.each([
  ["CRLF", (text) => Buffer.from(text.replaceAll("\n", "\r\n"))],
  ["a BOM", (text) => Buffer.from(`\uFEFF${text}`)],
  ["UTF-16", (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le")],
  ["big-endian UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
  ["no last line end", (text) => Buffer.from(text.trimEnd())],
  ["mixed line ends", (text) => Buffer.from(`${text}---\r\na: b\r\n`)],
])("a file with %s is written back so", (_, save) => {
  const saved = new SavedText(save(OLD), "a.yaml");
  expect(saved.encode(convert(saved.text).text)).toEqual(save(NEW));
});

test("any change to any document reads back as it was meant", () => {
  const { map } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(1, null, "", "no", "a: b", "x", "a\nb\n", "#", "a,b"),
      fc.array(tie("value"), { maxLength: 3 }),
      tie("map"),
    ),
    map: fc.dictionary(fc.constantFrom("a", "b", "c d", "80"), tie("value"), { noNullPrototype: true }),
  }));
  const style = fc.record({
    indent: fc.constantFrom(2, 4),
    indentSeq: fc.boolean(),
    collectionStyle: fc.constantFrom("any", "flow"),
  });
  const holds = fc.property(map, map, style, (a, b, options) => {
    const text = stringify({ spec: a }, { ...options, version: "1.1", aliasDuplicateObjects: false });
    const written = rewrite({ file: "a", line: 1, text }, { spec: a }, { spec: b }, []);
    expect(written && parseYaml({ text: written })).toEqual({ spec: b });
  });
  fc.assert(holds, { seed: 12, numRuns: 500 });
});

test("the command prints, checks and writes, and leaves templates and files with an error alone", async () => {
  const alone = {
    "m/template.yaml": OLD.replace("1\n", "{{ .Values.x }}\n"),
    "bad/invalid.yaml": `${OLD}  nope: 1\n`,
    "broken.yaml": "a: [",
  };
  const dir = folderOf({
    "crd.json": JSON.stringify(crd),
    "steps.json": JSON.stringify(migrationFor({ steps })),
    "real.yaml": OLD,
    ...alone,
  });
  symlinkSync("../real.yaml", join(dir, "m/link.yaml"));
  chmodSync(join(dir, "real.yaml"), 0o640);
  const release = ["--crds", join(dir, "crd.json"), "--migrations", join(dir, "steps.json")];
  const command = (path: string, ...flags: string[]) =>
    run(process.execPath, [program, "convert", join(dir, path), ...release, ...flags], { allowFailure: true });

  expect(await command("real.yaml")).toMatchObject({ code: 0, stdout: NEW });
  expect(await command("m", "--check")).toMatchObject({ code: 1 });
  expect(await command("m", "--write")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/template.yaml.*template-skipped/),
  });
  expect(await command("m", "--check")).toMatchObject({ code: 0 });
  expect(await command("bad", "--write")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/invalid.yaml:1 .*spec.nope/),
  });
  expect(await command("broken.yaml", "--write")).toMatchObject({ code: 2 });
  for (const [path, text] of Object.entries({ ...alone, "real.yaml": NEW }))
    expect(readFileSync(join(dir, path), "utf8")).toBe(text);
  expect([lstatSync(join(dir, "m/link.yaml")).isSymbolicLink(), statSync(join(dir, "real.yaml")).mode & 0o777]).toEqual(
    [true, 0o640],
  );
  expect(readdirSync(dir).filter((name) => name.startsWith("."))).toEqual([]);
});
