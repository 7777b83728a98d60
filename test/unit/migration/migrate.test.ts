import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { backwards } from "../../../hooks/src/migration/backwards.js";
import { keeping, migrate } from "../../../hooks/src/migration/migrate.js";
import { stepsOf } from "../../../hooks/src/migration/steps.js";
import { clone } from "../../../hooks/src/model/json.js";
import { mergeSchemas } from "../../../hooks/src/schema/merge.js";

const [text, integer] = [{ type: "string" }, { type: "integer" }];
const object = (properties: object) => ({ type: "object", properties });
const listOf = (items: object) => ({ type: "array", items });
const root = (properties: object) => object({ spec: object(properties) });
const item = (spec: object) => ({ apiVersion: "g/v1", kind: "Widget", metadata: { name: "a" }, spec });

const old = root({
  size: integer,
  target: text,
  port: integer,
  mode: { ...text, enum: ["Fast", "Slow"] },
  rules: listOf(object({ host: text })),
  tls: object({ ca: text, name: text }),
});
const next = root({
  resources: object({ size: integer }),
  targets: listOf(text),
  port: object({ number: integer }),
  mode: { ...text, enum: ["Performance", "Slow"] },
  rules: listOf(object({ hostname: text })),
  validation: object({ certificate: text, name: text }),
});
const reversible = [
  { move: { from: "spec.size", to: "spec.resources.size" } },
  { move: { from: "spec.target", to: "spec.targets[0]" } },
  { move: { from: "spec.port", to: "spec.port.number" } },
  { map: { path: "spec.mode", values: { Fast: "Performance" } } },
  { move: { from: "spec.rules[*].host", to: "spec.rules[*].hostname" } },
  { move: { from: "spec.tls", to: "spec.validation" } },
  { move: { from: "spec.validation.ca", to: "spec.validation.certificate" } },
];
const oneWay = [{ default: { path: "spec.tier", value: "standard" } }, { drop: { path: "spec.rules[*].hostname" } }];
const migrator = (steps: object[]) => ({ steps: stepsOf([{ steps }]), target: next, bridge: mergeSchemas(old, next) });
const some = (fields: object) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const oldObject = some({
  size: fc.oneof(fc.integer(), fc.constant(2n ** 60n)),
  target: fc.string(),
  port: fc.nat(),
  mode: fc.constantFrom("Fast", "Slow"),
  rules: fc.array(some({ host: fc.string() }), { maxLength: 3 }),
  tls: some({ ca: fc.string(), name: fc.string() }),
}).map(item);
const forwards = migrator(reversible);
const copied = (stored, by = forwards) => keeping(migrate(stored, by), by, () => true);

test("a migration run twice equals once, and a copy in between changes nothing", () => {
  const holds = fc.property(oldObject, fc.subarray([...reversible, ...oneWay]), (stored, steps) => {
    const by = migrator(steps);
    const once = migrate(stored, by).result;
    expect(migrate(once, by)).toMatchObject({ conflicts: [] });
    expect(migrate(once, by).result).toEqual(once);
    const copy = copied(stored, by);
    expect(copied(copy, by)).toEqual(copy);
    expect(keeping(migrate(copy, by), by, () => false)).toEqual(once);
  });
  fc.assert(holds, { seed: 1, numRuns: 1_000 });
});

test("a reversible migration run backwards gives the original", () => {
  const back = { ...forwards, steps: backwards(forwards.steps, old), target: old };
  const holds = fc.property(oldObject, (stored) => {
    expect(migrate(migrate(stored, forwards).result, back).result).toEqual(stored);
  });
  fc.assert(holds, { seed: 2, numRuns: 1_000 });
});

test("whichever shape is edited between copies, the last edit wins or is a conflict", () => {
  const edits = fc.array(fc.constantFrom("old", "new", "copy"), { maxLength: 8 });
  const holds = fc.property(edits, (sequence) => {
    let stored = copied(item({ size: 0 }));
    let latest = 0;
    for (const [i, edit] of sequence.entries()) {
      if (edit === "copy") stored = copied(stored);
      else {
        stored = clone(stored);
        (edit === "old" ? stored.spec : stored.spec.resources).size = latest = i + 1;
      }
    }
    const { result, conflicts } = migrate(stored, forwards);
    if (conflicts.length === 0) expect(result.spec).toEqual({ resources: { size: latest } });
    else expect(sequence).toEqual(expect.arrayContaining(["old", "new"]));
  });
  fc.assert(holds, { seed: 3, numRuns: 500 });
});

test("list items that were reordered since the copy are no conflict", () => {
  const stored = copied(item({ rules: [{ host: "a" }, { host: "b" }] }));
  stored.spec.rules.reverse()[0].host = "c";
  expect(migrate(stored, forwards).result.spec).toEqual({ rules: [{ hostname: "c" }, { hostname: "a" }] });
});

test("two values with nothing to say which is later are a conflict, and the object stays as it is", () => {
  const stored = item({ size: 1, resources: { size: 2 }, target: "t" });
  expect(migrate(stored, forwards).conflicts).toMatchObject([{ values: [1, 2] }]);
  expect(copied(stored)).toBe(stored);
});

test("a default that the new schema puts back at the old path is no second value", () => {
  const by = { ...forwards, target: root({ size: { ...integer, default: 1 }, resources: object({ size: integer }) }) };
  expect(migrate(item({ size: 1, resources: { size: 2 } }), by)).toMatchObject({
    conflicts: [],
    result: { spec: { resources: { size: 2 } } },
  });
});
