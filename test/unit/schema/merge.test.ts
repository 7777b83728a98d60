import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { coerce } from "../../../hooks/src/schema/coerce.js";
import { mergeSchemas, takesAway } from "../../../hooks/src/schema/merge.js";
import { accepts, objectFor, rootSchema } from "../../support/arbitrary-schemas.js";

const field = (node: object) => ({ type: "object", properties: { field: node } });
const merged = (old: object, next: object) => mergeSchemas(field(old), field(next)).properties?.field;

test("whatever the old or the new schema accepts, the bridge accepts and keeps", () => {
  const cases = fc.tuple(rootSchema, rootSchema, fc.nat(1)).chain(([old, next, side]) => {
    const author = side === 0 ? old : next;
    return fc.record({
      old: fc.constant(old),
      next: fc.constant(next),
      author: fc.constant(author),
      object: objectFor(author),
    });
  });
  const holds = fc.property(cases, ({ old, next, author, object }) => {
    fc.pre(accepts(author, object));
    const bridge = mergeSchemas(old, next);
    // As a client sends it, and as it is stored.
    for (const form of [object, coerce(object, author).object]) {
      expect(accepts(bridge, form)).toBe(true);
      expect(coerce(form, bridge).object).toMatchObject(form);
    }
  });
  fc.assert(holds, { seed: 1, numRuns: 1_500 });
});

test("a schema takes nothing from itself, and a bridge takes nothing from the old side", () => {
  const holds = fc.property(rootSchema, rootSchema, (old, next) => {
    expect(takesAway(old, structuredClone(old))).toBe(false);
    expect(takesAway(old, mergeSchemas(old, next))).toBe(false);
  });
  fc.assert(holds, { seed: 2, numRuns: 500 });
});

test.each([
  [
    "the looser bounds",
    { type: "integer", minimum: 1, maximum: 9 },
    { type: "integer", minimum: 0, maximum: 5 },
    { type: "integer", minimum: 0, maximum: 9 },
  ],
  [
    "an inclusive bound over an exclusive one",
    { type: "integer", maximum: 5, exclusiveMaximum: true },
    { type: "integer", maximum: 5 },
    { type: "integer", maximum: 5 },
  ],
  [
    "both sides' enum values",
    { type: "string", enum: ["a"] },
    { type: "string", enum: ["b"] },
    { type: "string", enum: ["b", "a"] },
  ],
  [
    "only a shared pattern",
    { type: "string", pattern: "a", format: "uri" },
    { type: "string", pattern: "b", format: "uri" },
    { type: "string", format: "uri" },
  ],
  [
    "the old default",
    { type: "string", default: "a" },
    { type: "string", default: "b" },
    { type: "string", default: "a" },
  ],
  [
    "nothing but the value of a retyped field",
    { type: "string" },
    { type: "array", items: { type: "string" } },
    { "x-kubernetes-preserve-unknown-fields": true },
  ],
])("the bridge has %s", (_, old, next, expected) => {
  expect(merged(old, next)).toEqual(expected);
});

test("a new description or optional field takes nothing away, and a new default or requirement does", () => {
  const old = field({ type: "string" });
  expect(takesAway(old, field({ type: "string", description: "words" }))).toBe(false);
  expect(takesAway(old, { ...old, properties: { ...old.properties, more: { type: "string" } } })).toBe(false);
  expect(takesAway(old, field({ type: "string", default: "a" }))).toBe(true);
  expect(takesAway(old, { ...old, required: ["field"] })).toBe(true);
});
