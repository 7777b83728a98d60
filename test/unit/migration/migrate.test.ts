import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { up } from "../../../hooks/src/migration/up.js";
import { clone } from "../../../hooks/src/model/json.js";
import { passesFor } from "../../support/passes.js";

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
const some = (fields: object) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const oldObject = some({
  size: fc.oneof(fc.integer(), fc.constant(2n ** 60n)),
  target: fc.string(),
  port: fc.nat(),
  mode: fc.constantFrom("Fast", "Slow"),
  rules: fc.array(some({ host: fc.string() }), { maxLength: 3 }),
  tls: some({ ca: fc.string(), name: fc.string() }),
}).map(item);
const { migrator, reverse, pre: copied, post, faults } = passesFor(reversible, old, next);

test("a migration run twice equals once, and a copy in between changes nothing", () => {
  const holds = fc.property(oldObject, fc.subarray([...reversible, ...oneWay]), (stored, steps) => {
    const by = passesFor(steps, old, next);
    const once = by.post(stored);
    expect([by.faults(once), by.post(once)]).toEqual([[], once]);
    const copy = by.pre(stored);
    expect(by.pre(copy)).toEqual(copy);
    expect(by.post(copy)).toEqual(once);
  });
  fc.assert(holds, { seed: 1, numRuns: 1_000 });
});

test("`down` of a reversible migration gives the original", () => {
  const holds = fc.property(oldObject, (stored) => {
    const { object: there } = up(stored, migrator.steps, migrator);
    expect(up(there, reverse.steps, reverse).object).toEqual(stored);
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
    if (faults(stored).length === 0) expect(post(stored).spec).toEqual({ resources: { size: latest } });
    else expect(sequence).toEqual(expect.arrayContaining(["old", "new"]));
  });
  fc.assert(holds, { seed: 3, numRuns: 500 });
});

test("list items that were reordered since the copy are no conflict", () => {
  const stored = copied(item({ rules: [{ host: "a" }, { host: "b" }] }));
  stored.spec.rules.reverse()[0].host = "c";
  expect(post(stored).spec).toEqual({ rules: [{ hostname: "c" }, { hostname: "a" }] });
});

test("two values with nothing to say which is later are a conflict, and the object stays as it is", () => {
  const stored = item({ size: 1, resources: { size: 2 }, target: "t" });
  expect(faults(stored)).toMatchObject([{ values: [1, 2] }]);
  expect(copied(stored)).toBe(stored);
});

test("a default that the new schema puts back at the old path is no second value", () => {
  const by = passesFor(
    reversible,
    old,
    root({ size: { ...integer, default: 1 }, resources: object({ size: integer }) }),
  );
  const stored = item({ size: 1, resources: { size: 2 } });
  expect([by.faults(stored), by.post(stored).spec]).toEqual([[], { resources: { size: 2 } }]);
});
