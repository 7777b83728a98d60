import { chmodSync, cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { loadComparison } from "../../../hooks/src/authoring/releases.js";
import { loadCases } from "../../../hooks/src/trial/cases.js";
import { testMigrations } from "../../../hooks/src/trial/report.js";
import { casesText, int, list, migrationText, object, offline, text, widgetCrd } from "../../support/authoring.js";
import { program } from "../../support/cli.js";
import { repositoryRoot, run } from "../../support/lab.js";
import { folderOf } from "../folder.js";

const OLD = object({
  seconds: { ...int, minimum: 0 },
  mode: { ...text, enum: ["Fast", "Slow"] },
  legacy: text,
  zone: text,
  id: { ...text, pattern: "^[a-z]{3}-[0-9]{2}$" },
  rules: list(object({ host: text, port: int }, { required: ["host"] })),
  auth: object({ type: { ...text, enum: ["tls", "oauth"] } }, { required: ["type"] }),
});
const NEW = object(
  {
    millis: { ...int, minimum: 0 },
    mode: { ...text, enum: ["Performance", "Slow"] },
    zone: text,
    ref: text,
    tier: text,
    rules: list(object({ hostname: text, port: int }, { required: ["hostname"] })),
    auth: object({ type: { ...text, enum: ["tls"] } }, { required: ["type"] }),
  },
  { required: ["tier"] },
);
const SOUND = [
  "move: {from: spec.seconds, to: spec.millis, value: self * 1000, back: self / 1000}",
  "map: {path: spec.mode, values: {Fast: Performance}}",
  "drop: {path: spec.legacy}",
  `move: {from: spec.id, to: spec.ref, value: "parent.?zone.orValue('any') + '/' + self"}`,
  `move: {from: "spec.rules[*].host", to: "spec.rules[*].hostname"}`,
  `{refuse: {path: spec.auth, message: Use TLS.}, when: "self.type == 'oauth'"}`,
  "default: {path: spec.tier, value: standard}",
];

async function tested(steps: string[], { old = OLD, next = NEW, cases = [], metadata = "", seed = 1 } = {} as never) {
  const dir = folderOf({
    "old.json": widgetCrd(old),
    "new.json": widgetCrd(next, "v2"),
    "m.yaml": migrationText(steps, "change", metadata),
    "cases.yaml": casesText(cases),
  });
  const sides = { before: join(dir, "old.json"), after: join(dir, "new.json") };
  const comparison = await loadComparison(sides, { migrations: [join(dir, "m.yaml")] });
  const report = testMigrations(comparison, await loadCases(cases.length > 0 ? [join(dir, "cases.yaml")] : []), seed);
  const findings = report.findings.map((one) => ({ ...one, object: one.object?.replace(`${dir}/`, "") }));
  return { ...report, findings, errors: findings.filter(({ severity }) => severity === "error") };
}
const planted = (from: string, to: string) => SOUND.map((step) => step.replace(from, to));

test("a sound migration passes, and every step is reached", async () => {
  const { status, errors, extra, summary } = await tested(SOUND);
  expect({ status, errors }).toEqual({ status: "done", errors: [] });
  expect(summary).toContain("7 of 7 steps tested");
  expect(extra.reached.filter(({ objects }) => objects < 10)).toEqual([]);
  expect(extra.counts).toMatchObject({ breaking: 1, refused: 1 });
  expect(extra.fromBackup.map(({ path }) => path)).toEqual(["spec.mode", "spec.legacy", "spec.id"]);
});

// prettier-ignore
test.each([
  ["a wrong back", planted("self / 1000", "self / 100"), "rollback-differs", 7, { seconds: 1 }],
  ["a back that fails", planted("self / 1000", "self / parent.rate"), "rollback-differs", 7, { seconds: 0 }],
  ["a forgotten field", SOUND.filter((step) => !step.includes("legacy")), "migration-loses-value", 1, { legacy: expect.stringMatching(/^.?$/) }],
  ["an unguarded read", planted("parent.?zone.orValue('any')", "parent.zone"), "migration-failed", 10, { id: expect.any(String) }],
  ["an unguarded read of a field that is dropped", [planted("parent.?zone.orValue('any')", "parent.legacy")[3], ...SOUND.toSpliced(3, 1)], "migration-failed", 7, { id: expect.any(String) }],
  ["a result that breaks the new schema", planted("Fast: Performance", "Fast: Quick"), "object-invalid", 8, { mode: "Fast" }],
  ["a result that only some values break", planted("self * 1000, back: self / 1000", "self - 1, back: self + 1"), "object-invalid", 7, { seconds: 0 }],
  ["a forgotten default", SOUND.slice(0, -1), "object-invalid", 1, {}],
  ["a step that runs again", [...SOUND, `set: {path: spec.zone, value: "self + 'x'"}`], "migration-unstable", 14, { zone: expect.any(String) }],
])("%s is found, with its line and the smallest object", async (_, steps, code, line, spec) => {
  const { status, errors } = await tested(steps);
  expect({ status, errors }).toMatchObject({ status: "refused", errors: [{ code, object: `m.yaml:${line}` }] });
  expect(errors[0].example).toEqual({ apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "example" }, spec });
});

test.each([
  ["its path", planted("path: spec.auth", "path: spec.auht"), 12, "did you mean spec.auth?"],
  ["its condition", planted("self.type ==", "self.?tpye.orValue('') =="), 12, "did you mean spec.auth.type?"],
  ["its target", planted("to: spec.millis", "to: spec.milis"), 7, "is in no version"],
])("a step that misspells %s is an error", async (_, steps, line, words) => {
  expect((await tested(steps)).errors).toContainEqual(
    expect.objectContaining({
      code: "path-unknown",
      object: `m.yaml:${line}`,
      message: expect.stringContaining(words),
    }),
  );
});

test("a step that no object reaches is not called tested", async () => {
  const { summary, findings } = await tested([...SOUND, `{drop: {path: spec.zone}, when: "size(self) < 0"}`]);
  expect(summary).toContain("7 of 8 steps tested");
  expect(findings).toContainEqual(expect.objectContaining({ code: "step-untested", object: "m.yaml:14" }));
});

test("a tighter limit is a fault at its very edge, unless the migration says that it leaves it open", async () => {
  const sides = { old: object({ a: text, size: int }), next: object({ size: { ...int, maximum: 70_000 } }) };
  const steps = ["drop: {path: spec.a}"];
  expect((await tested(steps, sides)).errors).toMatchObject([{ example: { spec: { size: 70_001 } } }]);
  const listing = (entry: string) => ({ ...sides, metadata: `, annotations: {crdlift.dev/open: "${entry}"}` });
  expect((await tested(steps, listing("bounds-changed:spec.size"))).errors).toEqual([]);
  expect((await tested(steps, listing("bounds-changed:spec"))).errors).toHaveLength(1);
});

test("objects keep to the old schema's formats, unions and CEL rules", async () => {
  const rules = [{ rule: "(self.type == 'Timed') == has(self.after)" }];
  const timer = (field: object) =>
    object({ type: { ...text, enum: ["Timed", "Never"] }, ...field }, { required: ["type"] });
  const choice = { oneOf: [{ required: ["a"] }, { required: ["b"] }] };
  const old = object({
    timer: { ...timer({ after: { ...text, format: "duration" } }), "x-kubernetes-validations": rules },
    source: object({ a: text, b: text }, choice),
  });
  const next = object({
    timer: {
      ...timer({ wait: text }),
      "x-kubernetes-validations": [{ rule: "self.type != 'Timed' || has(self.wait)" }],
    },
    source: object({ c: text }, { required: ["c"] }),
  });
  const { errors, summary } = await tested(
    [
      `move: {from: spec.timer.after, to: spec.timer.wait, value: "duration(self)"}`,
      "move: {from: spec.source.a, to: spec.source.c}",
      `move: {from: spec.source.b, to: spec.source.c, value: "'b:' + self"}`,
    ],
    { old, next },
  );
  expect({ errors, summary }).toEqual({ errors: [], summary: expect.stringContaining("3 of 3 steps tested") });
});

test("one seed gives one report, and another seed another", async () => {
  const [a, b, c] = await Promise.all([5, 5, 6].map((seed) => tested(SOUND, { seed })));
  const reach = ({ extra }) => extra.reached.map(({ objects }) => objects);
  expect(reach(a)).toEqual(reach(b));
  expect(reach(a)).not.toEqual(reach(c));
});

test("a case passes only with its whole result, or its refusal", async () => {
  const input = (spec: object, kind = "Widget") => ({ apiVersion: "example.com/v1", kind, spec });
  const oauth = input({ auth: { type: "oauth" } });
  const { errors } = await tested(SOUND, {
    cases: [
      { name: "right", input: input({ seconds: 2 }), expected: { spec: { millis: 2000, tier: "standard" } } },
      { name: "refused", input: oauth, refused: "TLS" },
      { name: "short", input: input({ seconds: 2 }), expected: { spec: { millis: 2000 } } },
      { name: "other words", input: oauth, refused: "SASL" },
      { name: "not refused", input: input({}), refused: "TLS" },
      { name: "bad input", input: input({ secnds: 2 }), expected: {} },
      { name: "bad kind", input: input({}, "Gadget"), expected: {} },
    ],
  });
  expect(errors.map(({ code, object, path }) => [code, /\((.*)\)/.exec(object)[1], path])).toEqual([
    ["case-failed", "short", "spec.tier"],
    ["case-failed", "other words", undefined],
    ["case-failed", "not refused", undefined],
    ["case-failed", "bad input", "spec.secnds"],
    ["case-failed", "bad kind", undefined],
  ]);
});

test("the command exits with 1 for a fault, and with 2 for cases that it can't read", async () => {
  const dir = folderOf({
    "old.json": widgetCrd(OLD),
    "new.json": widgetCrd(NEW),
    "m.yaml": migrationText(SOUND.slice(1)),
    "cases.yaml": casesText([{ name: "a", input: { apiVersion: "example.com/v1", kind: "Widget" }, expectd: {} }]),
  });
  const args = ["test", "old.json", "new.json", "--migrations=m.yaml"];
  expect(await offline(dir, ...args)).toMatchObject({ code: 1, errors: [{ path: "spec.seconds" }] });
  expect(await offline(dir, ...args, "--cases=cases.yaml")).toMatchObject({
    code: 2,
    errors: [{ message: expect.stringContaining('did you mean "expected"?') }],
  });
});

test("the manual's five commands take two CRDs to a tested migration", async () => {
  const page = readFileSync(join(repositoryRoot, "docs/authors/migrations.md"), "utf8");
  const commands = /^```sh\n([^]*?)^```/m.exec(page)![1].trim().split("\n");
  // The author deletes the TODO, and takes the first choice under it.
  const bin = folderOf({ editor: `#!/bin/sh\nsed -i '/- TODO/{N;s/.*\\n\\( *\\)# /\\1/}' "$1"\n` });
  chmodSync(join(bin, "editor"), 0o755);
  symlinkSync(program, join(bin, "crdlift"));
  const cwd = folderOf({});
  cpSync(join(repositoryRoot, "examples/widgets"), cwd, { recursive: true });
  const env = { PATH: `${bin}:${process.env.PATH}`, EDITOR: "editor" };
  const outcomes = [];
  for (const line of commands) outcomes.push(await run("sh", ["-c", line], { cwd, env, allowFailure: true }));
  expect(outcomes.map(({ code }) => code)).toEqual([1, 0, 0, 0, 0]);
  expect(outcomes[3].stdout).toContain("1 breaking, 1 covered by a migration, 1 refused by one");
  expect(outcomes[4].stdout).toMatch(/No fault in \d+ objects \(seed 1, 2 cases\); 2 of 2 steps tested/);
});
