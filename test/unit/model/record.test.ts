import { expect, test } from "@jest/globals";
import { readRecord, RECORD_ANNOTATION } from "../../../hooks/src/model/record.js";

const least = { format: 1, owners: [], stage: "final", labels: [], annotations: [], migrations: [] };
const read = (record: object | string) =>
  readRecord({
    name: "a",
    annotations: { [RECORD_ANNOTATION]: typeof record === "string" ? record : JSON.stringify(record) },
  });
const withStep = (step: object) => ({ ...least, migrations: [{ name: "a", steps: [step] }] });

test("a record keeps the keys that this release doesn't know, and passes over an odd entry of `kept`", () => {
  const kept = [{ version: "v1", for: [] }];
  const odd = [{ field: "a..b", for: [] }, "text"];
  expect(read({ ...least, later: 1, kept: [...kept, ...odd] })).toEqual({ ...least, later: 1, kept });
});

test.each<[string, object | string]>([
  ["no JSON", "{"],
  ["a later format", { ...least, format: 2 }],
  ["an owner with no content", { ...least, owners: [{ namespace: "a" }] }],
  ["a step of an unknown kind", withStep({ split: { path: "spec.a" } })],
  ["a step with a bad path", withStep({ move: { from: "spec..a", to: "spec.b" } })],
  ["a step that is half null", withStep({ move: null, drop: { path: "spec.a" } })],
  ["a list with a bad path", { ...least, progress: { steps: {}, lists: ["["] } }],
])("a record with %s is unreadable", (_, record) => {
  expect(read(record)).toBe("unreadable");
});
