import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { loadComparison } from "../../../hooks/src/authoring/releases.js";
import { scaffold } from "../../../hooks/src/authoring/scaffold.js";
import { verdictOn } from "../../../hooks/src/authoring/verdict.js";
import { formatPath } from "../../../hooks/src/model/path.js";
import { int, list, migrationText, object, offline, text, widgetCrd } from "../../support/authoring.js";
import { folderOf } from "../folder.js";

function compared(old: object, next: object, ...files: string[][]) {
  const migrations = files.map((steps, i) => [`m/${i}.yaml`, migrationText(steps, `m${i}`)]);
  const dir = folderOf({ "old.json": widgetCrd(old), "new.json": widgetCrd(next), ...Object.fromEntries(migrations) });
  const sides = { before: join(dir, "old.json"), after: join(dir, "new.json") };
  return loadComparison(sides, { migrations: files.length > 0 ? [join(dir, "m")] : [] });
}
const verdicts = async (...args: Parameters<typeof compared>) =>
  verdictOn(await compared(...args))
    .changes.filter(({ impact, code }) => impact !== "safe" || code === "cel-changed")
    .map(({ impact, path }) => `${impact} ${formatPath(path)}`)
    .join(", ");

const refuse = (path: string, when?: string) => JSON.stringify({ refuse: { path, message: "No." }, when });
const oneOf = (...values: string[]) => ({ ...text, enum: values });
const auth = (types: string[], more = {}) =>
  object({ auth: object({ type: oneOf(...types), ...more }, { required: ["type"] }) });

// prettier-ignore
test.each([
  ["a refuse of the field", object({ a: text }), object({}), [refuse("spec.a")], "refused spec.a"],
  ["a refuse of its parent", object({ a: object({ b: text }) }), object({ a: object({}) }), [refuse("spec.a")], "refused spec.a.b"],
  ["a refuse of some values of the field", object({ a: text }), object({}), [refuse("spec.a", "self == 'x'")], "breaking spec.a"],
  ["a refuse of a parent that has the field", object({ a: text, b: text }), object({}), [refuse("spec", "has(self.a)")], "refused spec.a, breaking spec.b"],
  ["a refuse of the values that go", object({ a: oneOf("x", "y", "z") }), object({ a: oneOf("x") }), [refuse("spec.a", "self in ['y', 'z']")], "refused spec.a"],
  ["a refuse of one of them", object({ a: oneOf("x", "y", "z") }), object({ a: oneOf("x") }), [refuse("spec.a", "self == 'y'")], "breaking spec.a"],
  ["a refuse of a union's member", auth(["tls", "oauth"], { clientId: text }), auth(["tls"]), [refuse("spec.auth", "self.type == 'oauth'")], "refused spec.auth.clientId, refused spec.auth.type"],
  ["a refuse of what is above a limit", object({ a: int }), object({ a: { ...int, maximum: 100 } }), [refuse("spec.a", "self >= 101")], "refused spec.a"],
  ["a refuse that is off by one", object({ a: int }), object({ a: { ...int, maximum: 100 } }), [refuse("spec.a", "self > 101")], "breaking spec.a"],
  ["a refuse of objects that lack a field", object({ a: text }), object({ a: text }, { required: ["a"] }), [refuse("spec", "!has(self.a)")], "refused spec.a"],
  ["a refuse of a field that is now required", object({ a: text }), object({ a: text }, { required: ["a"] }), [refuse("spec.a")], "breaking spec.a"],
  ["a refuse before a move", object({ a: object({ x: text }) }), object({ b: list(object({})) }), [refuse("spec.a.x"), `move: {from: spec.a, to: "spec.b[0]"}`], "migrated spec.a, refused spec.b[*].x"],
  ["a drop of the member that goes", auth(["tls", "oauth"]), auth(["tls"]), [`{drop: {path: spec.auth}, when: "self.type != 'tls'"}`], "migrated spec.auth.type"],
  ["a drop and a refuse that share the values", object({ a: { type: "boolean" } }), object({}), [refuse("spec.a", "self"), `{drop: {path: spec.a}, when: "!self"}`], "refused spec.a"],
])("%s gets the credit that is certain", async (_, old, next, steps, verdict) => {
  expect(await verdicts(old, next, steps)).toBe(verdict);
});

const FIELDS = { a: int, b: int, mode: oneOf("x", "y"), items: list(object({ n: int })) };
const ruled = (rule: string | undefined, fields: object = FIELDS) =>
  object(fields, rule ? { "x-kubernetes-validations": [{ rule }] } : {});
const MORE = { ...FIELDS, c: int, items: list(object({ n: int, m: int })) };

// prettier-ignore
test.each([
  ["self.a < self.b", "self.a < self.b || has(self.mode)", MORE, "safe"],
  ["self.a < self.b || has(self.mode)", "self.a < self.b", MORE, "breaking"],
  ["self.a < self.b && has(self.mode)", "has(self.mode)", MORE, "safe"],
  ["self.a < self.b", "self.a < self.b && has(self.mode)", MORE, "breaking"],
  ["self.a > 5", "self.a > 3", MORE, "safe"],
  ["self.a > 3", "self.a > 5", MORE, "breaking"],
  ["has(self.a) ? self.a > 1 : true", "!has(self.a) || self.a > 1", MORE, "safe"],
  ["self.items.all(i, i.n > 0)", "self.items.all(j, j.n > 0 || has(j.m))", MORE, "safe"],
  ["self.items.all(i, i.n > 0)", "self.items.all(j, j.n > 1)", MORE, "breaking"],
  ["self.a == oldSelf.a", "self.a == oldSelf.a || has(self.b)", MORE, "safe"],
  ["self.a == oldSelf.a && has(self.b)", "has(self.b)", MORE, "breaking"],
  [undefined, "!has(self.c) || self.c > self.a", MORE, "safe"],
  [undefined, "!has(self.c) || self.c > self.a", { ...MORE, c: { ...int, default: 1 } }, "breaking"],
  [undefined, "has(self.c)", MORE, "breaking"],
  [undefined, "self.c > 0", MORE, "breaking"],
  [undefined, "!has(self.items) || self.items.all(i, !has(i.m) || i.m > i.n)", MORE, "safe"],
  [undefined, "self.items.all(i, !has(i.m))", MORE, "breaking"],
  [undefined, "!has(self.mode) || self.mode != 'z' || has(self.a)", { ...MORE, mode: oneOf("x", "y", "z") }, "safe"],
])("the rule %s, changed to %s", async (old, next, fields, impact) => {
  expect(await verdicts(ruled(old), ruled(next, fields))).toBe(`${impact} spec`);
});

test("a rule about a new field is not safe if a step fills that field, and one that follows a rename is no change", async () => {
  const guarded = ruled("!has(self.c) || self.c > 5", MORE);
  expect(await verdicts(ruled(undefined), guarded, ["default: {path: spec.c, value: 1}"])).toBe("breaking spec");
  const [old, next] = [ruled("self.a > 0", { a: int }), ruled("self.c > 0", { c: int })];
  expect(await verdicts(old, next, ["move: {from: spec.a, to: spec.c}"])).toBe("migrated spec.a");
});

test("diff shows a changed rule whole, beside the old one, and counts what is refused as covered", async () => {
  const rule = `self.a < self.b${" && self.a != 123456789".repeat(8)}`;
  const dir = folderOf({
    "old.json": widgetCrd(ruled(rule, { ...FIELDS, gone: text, old: text })),
    "new.json": widgetCrd(ruled(`${rule} || has(self.mode)`)),
    "m.yaml": migrationText([refuse("spec.gone"), "drop: {path: spec.old}"]),
  });
  const report = await offline(dir, "diff", "old.json", "new.json", "--migrations=m.yaml");
  expect(report).toMatchObject({
    code: 0,
    counts: { breaking: 0, migrated: 1, refused: 1, safe: 1 },
    fromBackup: [{ path: "spec.old", step: "drop", location: "m.yaml:8" }],
  });
  expect(report.findings).toContainEqual(
    expect.objectContaining({ remedy: `old: ${rule}\nnew: ${rule} || has(self.mode)` }),
  );
});

const [NOW, NEXT] = [object({ b: text, size: int, legacy: text }), object({ b: text, count: int, legacy: text })];
const LIVE = "move: {from: spec.size, to: spec.count}";
const LANDED = "move: {from: spec.a, to: spec.b}";

// prettier-ignore
test.each([
  ["a refuse of a path in neither schema", [[refuse("spec.nowhere")]], ["spec.nowhere"]],
  ["the same beside a step that has work", [[refuse("spec.nowhere"), LIVE]], ["spec.nowhere"]],
  ["a drop that is nearly a removed field", [["drop: {path: spec.sizee}"]], ["spec.sizee"]],
  ["a move to a new field from nowhere", [["move: {from: spec.nowhere, to: spec.count}"]], ["spec.nowhere"]],
  ["an old migration in a file of its own", [[LANDED, refuse("spec.x"), "drop: {path: spec.y}"], [LIVE]], []],
  ["an old migration, with none for this release", [["drop: {path: spec.y}"]], []],
  ["old steps, with a new one after them", [["drop: {path: spec.y}", LANDED, LIVE, refuse("spec.z")]], ["spec.z"]],
])("%s", async (_, files, unknown) => {
  const { findings } = await compared(NOW, NEXT, ...files);
  expect(findings.filter(({ severity }) => severity === "error").map(({ path }) => path)).toEqual(unknown);
});

test("a step that the old chart ships is old, and a step that is added to its file is not", async () => {
  const chart = (name: string, spec: object, steps: string[]) => ({
    [`${name}/Chart.yaml`]: "apiVersion: v2\nname: widgets\nversion: 1.0.0\n",
    [`${name}/crdlift/crds/widgets.json`]: widgetCrd(spec),
    [`${name}/crdlift/migrations/m.yaml`]: migrationText(steps),
  });
  const old = [refuse("spec.x")];
  const dir = folderOf({ ...chart("old", NOW, old), ...chart("new", NEXT, [...old, LIVE, refuse("spec.y")]) });
  expect(await offline(dir, "diff", "old", "new")).toMatchObject({
    code: 1,
    errors: [{ code: "path-unknown", path: "spec.y" }],
  });
});

test("a draft has the likely moves and no drop, and loads only once every choice is made", async () => {
  const tls = (ca: string) => object({ hostname: text, [ca]: text });
  const old = object({ tls: tls("caCert"), colour: text, mode: oneOf("a", "b") });
  const next = object({ tlsConfig: tls("caCertificate"), mode: oneOf("a"), tier: int }, { required: ["tier"] });
  const { crds } = await compared(old, next);
  const draft = scaffold(crds, []);
  expect(draft.match(/(?<=^ +- )(move.*|TODO: "[\w.]+|\w+)/gm)).toEqual([
    "move: {from: spec.tls, to: spec.tlsConfig}",
    "move: {from: spec.tlsConfig.caCert, to: spec.tlsConfig.caCertificate}",
    'TODO: "spec.colour',
    'TODO: "spec.tier',
    'TODO: "spec.mode',
  ]);
  const dir = folderOf({ "old.json": widgetCrd(old), "new.json": widgetCrd(next), "m.yaml": draft });
  const load = () =>
    loadComparison(
      { before: join(dir, "old.json"), after: join(dir, "new.json") },
      { migrations: [join(dir, "m.yaml")] },
    );
  await expect(load()).rejects.toThrow("m.yaml:11: a choice has yet to be made");
  writeFileSync(join(dir, "m.yaml"), draft.replace(/^ +- TODO.*\n/gm, "").replace(/# (?=- \{?refuse)/g, ""));
  expect(verdictOn(await load()).counts).toMatchObject({ breaking: 0, refused: 3 });
});
