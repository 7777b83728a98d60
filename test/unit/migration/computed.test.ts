import { describe, expect, test } from "@jest/globals";
import { compileExpression } from "../../../hooks/src/migration/expression.js";
import { isRepeatable, migrate } from "../../../hooks/src/migration/migrate.js";
import { readRecord, RECORD_ANNOTATION } from "../../../hooks/src/model/record.js";
import { resetBudget } from "../../../hooks/src/schema/validate/cel/budget.js";
import { compileProgram } from "../../../hooks/src/schema/validate/cel/program.js";
import { loaded, schemaFor } from "../../support/api-changes.js";
import { passesFor, withoutNotes } from "../../support/passes.js";

const item = (spec: object, metadata = {}) => ({
  apiVersion: "g/v1",
  kind: "Widget",
  metadata: { name: "w", ...metadata },
  spec,
});
const edited = (object, spec: object) => ({ ...object, spec: { ...object.spec, ...spec } });

function upgrade(steps: object[], before: object, after: object) {
  return passesFor(steps, schemaFor([{ spec: before }]), schemaFor([{ spec: after }]));
}

test.each([
  ["[3, 1, 2].sortBy(x, -x)", [3, 2, 1]],
  ["[?optional.none(), 1, ?optional.of(2)]", [1, 2]],
  ["{?'a': optional.none(), 'b': [1][?0].value(), ?'c': {'x': 1}[?'x']}", { b: 1, c: 1 }],
  ["1 in [?optional.of(1)] ? '[?x]' : ''", "[?x]"],
  ["{'a': 1, 'b': 1}.merge({'b': 2})", { a: 1, b: 2 }],
  ["optional.unwrap([optional.none(), optional.of(1)])", [1]],
  [`fromJson('{"a": 9007199254740993}').a + 1`, 9007199254740994n],
  ["fromYaml('a: yes')", { a: true }],
  ["toYaml({'b': ['no', '0o17'], 'a': 1})", 'a: 1\nb:\n- "no"\n- "0o17"\n'],
  ["toJson({'b': 1.5, 'a': null})", '{"a":null,"b":1.5}'],
  ["duration('90m')", "1h30m0s"],
])("%s, in a migration and in a rule", (text, value) => {
  resetBudget();
  expect(compileExpression(text).run({})).toEqual({ value });
  expect(compileProgram(`${text.includes("?") ? `(${text})` : text} != null`).run({})).toEqual({ value: true });
});

test("a whole number goes with a double", () => {
  expect(compileExpression("self * 1.5").run({ self: 3n })).toEqual({ value: 4.5 });
});

test.each([
  [{ move: { from: "spec.a", to: "spec.b", value: "self *" } }, /m.json:14: .*value "self \*" is not valid CEL/],
  [{ set: { path: "spec.a", value: "nope(self)" } }, /is not valid CEL.*nope/],
  [{ set: { path: "spec.a", value: "standard" } }, /a string needs 'quotes'/],
  [{ drop: { path: "spec.a" }, when: "'a'" }, /not a boolean/],
  [{ when: "true" }, /exactly one of move/],
  [{ drop: { path: "spec.a" }, set: { path: "spec.a", value: "1" } }, /exactly one of move/],
  [{ move: { from: "spec.a", to: "spec.b", onConflict: "new" } }, /must be one of/],
  [{ move: { from: "spec.a", to: "spec.b", back: "self" } }, /needs a value/],
  [{ drop: { path: 'metadata.annotations["crdlift.dev/copied"]' } }, /not crdlift's/],
])("%j is refused at load", (step, message) => {
  expect(() => loaded({ steps: [step] })).toThrow(message);
});

const millis = { move: { from: "spec.seconds", to: "spec.millis", value: "self * 1000", back: "self / 1000" } };

test("of a computed move, the end that was edited wins, and both is a conflict", () => {
  const { pre, post, faults } = upgrade([millis], { seconds: 1 }, { millis: 1 });
  const copied = pre(item({ seconds: 2 }));
  expect(copied.spec).toEqual({ seconds: 2, millis: 2000 });
  expect(post(edited(copied, { seconds: 3 }))).toEqual(item({ millis: 3000 }));
  expect(post(edited(copied, { millis: 1500 }))).toEqual(item({ millis: 1500 }));
  expect(faults(edited(copied, { seconds: 3, millis: 1500 }))).toMatchObject([{ kind: "conflict" }]);
});

test("what `back` rounds off is still there at the next upgrade", () => {
  const { back, post } = upgrade([millis], { seconds: 1 }, { millis: 1 });
  const restored = back(item({ millis: 1500 }));
  expect(restored.spec).toEqual({ seconds: 1, millis: 1500 });
  expect(post(restored)).toEqual(item({ millis: 1500 }));
});

test("a copy follows an edit to another input of its expression", () => {
  const step = { move: { from: "spec.host", to: "spec.url", value: "self + ':' + string(parent.port)" } };
  const { pre, post } = upgrade([step], { host: "", port: 1 }, { url: "", port: 1 });
  expect(post(edited(pre(item({ host: "a", port: 1 })), { port: 2 }))).toEqual(item({ url: "a:2", port: 2 }));
});

test("a set follows its input, yields to an edit, and leaves an object of the new shape alone", () => {
  const steps = [
    { set: { path: "spec.ref.kind", value: "object.spec.source + 'Class'" } },
    { drop: { path: "spec.source" } },
  ];
  const { pre, post, faults } = upgrade(steps, { source: "", size: 1 }, { ref: { kind: "" }, size: 1 });
  const copied = pre(item({ source: "Pod" }));
  expect(withoutNotes(post(edited(copied, { source: "Job" })))).toEqual(item({ ref: { kind: "JobClass" } }));
  expect(withoutNotes(post(pre(edited(copied, { ref: { kind: "Mine" } }))))).toEqual(item({ ref: { kind: "Mine" } }));
  expect(faults(edited(copied, { source: "Job", ref: { kind: "Mine" } }))).toMatchObject([{ kind: "conflict" }]);
  for (const spec of [{ ref: { kind: "Mine" } }, { size: 1 }])
    expect([faults(item(spec)), post(item(spec)).spec]).toEqual([[], spec]);
});

test.each([
  ["an overflow", "9223372036854775807 + self", /overflow/],
  ["a misspelt field", "object.spec.sorce", /No such key: sorce/],
  ["endless work", "lists.range(3000).map(a, lists.range(3000).map(b, a))", /too many steps/],
  ["a doubling list", `${"cel.bind(x, [1], "}${"cel.bind(x, x + x, ".repeat(40)}x${")".repeat(41)}`, /too many steps/],
])("%s fails the object, which stays as it is", (_, value, message) => {
  const { faults, post } = upgrade([{ move: { from: "spec.a", to: "spec.b", value } }], { a: 1 }, { b: 1 });
  expect(faults(item({ a: 1 }))).toMatchObject([{ kind: "failed", message: expect.stringMatching(message) }]);
  expect(post(item({ a: 1 }))).toEqual(item({ a: 1 }));
});

test("a value that would be computed again at each run is found out", () => {
  const { migrator } = upgrade([{ set: { path: "spec.a", value: "self * 1000" } }], { a: 1 }, { a: 1 });
  expect(isRepeatable(migrate(item({ a: 1 }), migrator).merges, migrator)).toBe(false);
});

test("refuse names each value that its condition holds for", () => {
  const step = { refuse: { path: "spec.all[*].auth", message: "Switch first." }, when: "self == 'oauth'" };
  const spec = { all: [{ auth: "tls" }, { auth: "oauth" }] };
  expect(upgrade([step], spec, spec).faults(item(spec))).toMatchObject([
    { path: ["spec", "all", 1, "auth"], message: "Switch first." },
  ]);
});

test.each([0, 1])("a list item that is dropped by step %i shifts no value into another item", (at) => {
  const steps = [{ move: { from: "spec.all[*].a", to: "spec.all[*].b" } }];
  steps.splice(at, 0, { drop: { path: "spec.all[*]" }, when: "self.name == 'x'" });
  const all = (keys: string, ...names: string[]) => ({
    all: names.map((name) => ({ name, ...Object.fromEntries([...keys].map((key) => [key, name])) })),
  });
  const { pre, post, bothShapes } = upgrade(steps, all("a", ""), all("b", ""));
  const copied = pre(item(all("a", "w", "x", "y", "z")));
  expect(copied.spec).toEqual(all("ab", "w", "x", "y", "z"));
  expect(bothShapes(copied).spec).toEqual(all("ab", "w", "y", "z"));
  expect(post(copied)).toEqual(item(all("b", "w", "y", "z")));
});

test("a move of only some items is refused, where it would pad the new list", () => {
  const step = { move: { from: "spec.a[*]", to: "spec.b[*].name" }, when: "self != 'x'" };
  const { faults } = upgrade([step], { a: [""] }, { b: [{ name: "" }] });
  expect(faults(item({ a: ["x", "y"] }))).toMatchObject([{ message: expect.stringContaining("filter()") }]);
});

test("a wildcard stands for each key of a map", () => {
  const [before, after] = ["old", "new"].map((key) => ({ pools: { "a/1": { [key]: 1 }, "a/2": { [key]: 2 } } }));
  const { pre, post } = upgrade([{ move: { from: "spec.pools[*].old", to: "spec.pools[*].new" } }], before, after);
  const copied = pre(item(before));
  expect(post(copied)).toEqual(item(after));
  copied.spec.pools["a/2"].old = 5;
  expect(post(copied).spec.pools).toEqual({ "a/1": { new: 1 }, "a/2": { new: 5 } });
});

test("a label moves in and out, and a value that no label can hold fails", () => {
  const { post, back, faults } = upgrade(
    [{ move: { from: "spec.team", to: 'metadata.labels["a.io/team"]' } }],
    { team: "" },
    {},
  );
  const labelled = item({}, { labels: { "a.io/team": "x" } });
  expect(post(item({ team: "x" }))).toEqual(labelled);
  expect(back(labelled).spec).toEqual({ team: "x" });
  expect(faults(item({ team: "two words" }))).toHaveLength(1);
});

test("a record that has some steps under `allSteps` reads whole", () => {
  const [safe, feeding] = [{ move: { from: "spec.a", to: "spec.b" } }, { move: { from: "spec.c", to: "spec.d" } }];
  const computed = [
    millis,
    { set: { path: "spec.d", value: "string(self)" } },
    { drop: { path: "spec.e" }, when: "true" },
  ];
  const migrations = [
    { name: "plain", steps: [safe] },
    { name: "mixed", steps: [feeding, ...computed] },
  ];
  const record = { format: 1, owners: [], stage: "final", labels: [], annotations: [], migrations };
  const stored = [migrations[0], { name: "mixed", steps: [], allSteps: migrations[1].steps }];
  const text = JSON.stringify({ ...record, migrations: stored });
  expect(readRecord({ annotations: { [RECORD_ANNOTATION]: text } })).toEqual(record);
});

describe("a computation in place, in a release that is skipped", () => {
  const toText = {
    move: { from: "spec.a", to: "spec.a", value: "'v' + string(self)", back: "int(self.substring(1))" },
  };
  const rename = { move: { from: "spec.a", to: "spec.b" } };

  test("is made before the field is renamed, and the old operator keeps its value", () => {
    const { pre, post } = upgrade([toText, rename], { a: 1 }, { b: "v1" });
    const bridged = pre(item({ a: 7 }));
    expect([bridged.spec, pre(bridged).spec, post(bridged).spec]).toEqual([
      { a: 7, b: "v7" },
      { a: 7, b: "v7" },
      { b: "v7" },
    ]);
  });

  test("is made before the field is computed again", () => {
    const again = { move: { from: "spec.a", to: "spec.b", value: "string(self) + '!'" } };
    expect(upgrade([toText, again], { a: 1 }, { b: "v1!" }).post(item({ a: 7 })).spec).toEqual({ b: "v7!" });
  });

  test("is undone before the rename that came first", () => {
    const first = { move: { from: "spec.z", to: "spec.a" } };
    expect(upgrade([first, toText], { z: 1 }, { a: "v1" }).back(item({ a: "v7" })).spec).toEqual({ z: 7, a: "v7" });
  });

  test("is made once, although the types can't show whether it has been", () => {
    const scale = { move: { from: "spec.a", to: "spec.a", value: "self * 1000" } };
    const { pre, post } = upgrade([scale, rename], { a: 1 }, { b: 1 });
    expect(post(pre(pre(item({ a: 7 })))).spec).toEqual({ b: 7000 });
  });
});
