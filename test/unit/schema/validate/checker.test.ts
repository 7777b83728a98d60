import { expect, test } from "@jest/globals";
import type { Schema } from "../../../../hooks/src/model/crd.js";
import type { Json } from "../../../../hooks/src/model/json.js";
import { compileChecker } from "../../../../hooks/src/schema/validate/checker.js";

// What the API server would say is in test/e2e/server/differential.test.ts. This is what it can't be asked.

const judge = (node: Schema, spec: Json, as: "stored" | "new" = "stored") =>
  compileChecker({ type: "object", properties: { spec: node } })({ spec }, as);
const ruled = (node: Schema, rule: string): Schema => ({ ...node, "x-kubernetes-validations": [{ rule }] });

test("a violation names the path, the rule and the value", () => {
  const node = { type: "array", items: { type: "object", properties: { size: { type: "integer", maximum: 100 } } } };
  expect(judge(node, [{ size: 1 }, { size: 500 }]).violations).toEqual([
    {
      path: ["spec", 1, "size"],
      keyword: "maximum",
      rule: "maximum: [100,false]",
      message: "500 is above the maximum, 100",
    },
  ]);
});

test("a long value is quoted cut short", () => {
  const [{ message }] = judge({ type: "string", pattern: "^a$" }, "b".repeat(5000)).violations;
  expect(message.length).toBeLessThan(120);
});

test("a stored object is judged as its own update, and a new one skips transition rules", () => {
  const node = ruled({ type: "integer" }, "self > oldSelf");
  expect(judge(node, 1, "stored").violations).toHaveLength(1);
  expect(judge(node, 1, "new").violations).toEqual([]);
});

test("a stored list is not a formatted string", () => {
  expect(judge({ type: "string", format: "date" }, ["a"]).violations).toMatchObject([{ keyword: "type" }]);
});

test.each<[string, Schema, Json]>([
  ["an unknown function", ruled({ type: "string" }, "self.noSuchFunction()"), "a"],
  ["a rule that does not parse", ruled({ type: "string" }, "self =="), "a"],
  ["a pattern that RE2 refuses", { type: "string", pattern: "(?=a)" }, "a"],
  ["a format that only some servers enforce", { type: "string", format: "k8s-short-name" }, "A.b"],
  [
    "a rule that goes past the step budget",
    ruled({ type: "array", items: { type: "integer" } }, "self.all(a, self.exists(b, b >= 0))"),
    Array.from({ length: 3000 }, (_, i) => i),
  ],
  ["a number outside int32", { type: "integer", format: "int32" }, 2 ** 31],
  ["a number outside float", { type: "number", format: "float" }, 1e300],
])("%s is reported as unchecked, never passed", (_, node, value) => {
  const { violations, unchecked } = judge(node, value);
  expect(violations).toEqual([]);
  expect(unchecked).toMatchObject([{ path: ["spec"] }]);
});

const INT32: Schema = { type: "integer", format: "int32" };
const FLOAT: Schema = { type: "number", format: "float" };

test.each<[Schema, Json[], Json[]]>([
  [INT32, [2 ** 31 - 1, -(2 ** 31)], [2 ** 31, -(2 ** 31) - 1, 2n ** 62n]],
  [FLOAT, [3.4028235e38, -3.4028235e38, 1e-60, 0.1], [3.5e38, -3.5e38]],
  [{ ...INT32, maximum: 2 ** 31 - 1 }, [1], []],
  [{ ...INT32, maximum: 2 ** 32 - 1 }, [], [1]],
  [{ ...FLOAT, minimum: -1e300 }, [], [1]],
  [{ type: "integer", format: "int64", maximum: 2 ** 32 - 1 }, [2 ** 31], []],
  [{ type: "number", format: "double" }, [1e300], []],
])("what Kubernetes 1.36 refuses under %j is reported, stored or new", (node, accepted, refused) => {
  for (const as of ["stored", "new"] as const) {
    for (const value of accepted) expect(judge(node, value, as)).toEqual({ violations: [], unchecked: [] });
    for (const value of refused) {
      const unchecked = [{ keyword: "format", message: expect.stringContaining("1.36") }];
      expect(judge(node, value, as)).toMatchObject({ violations: [], unchecked });
    }
  }
});

test.each<[Schema, Json, number]>([
  [{ type: "string", format: "k8s-short-name" }, "A.b", 35],
  [{ type: "string", format: "k8s-long-name" }, "a..b", 35],
  [INT32, 2 ** 31, 36],
  [{ anyOf: [FLOAT] }, 1e300, 36],
])("%j refuses %j from Kubernetes 1.%d on, and not before", (spec, value, since) => {
  const on = (minor: number) => compileChecker({ properties: { spec } }, {}, minor)({ spec: value }, "stored");
  expect(on(since - 1)).toEqual({ violations: [], unchecked: [] });
  expect(on(since)).toMatchObject({ violations: [{ path: ["spec"] }], unchecked: [] });
});

test("a pattern that would make a backtracking engine hang is decided", () => {
  const hostile = `${"a".repeat(50_000)}!`;
  expect(judge({ type: "string", pattern: "^(a+)+$" }, hostile).violations).toHaveLength(1);
  expect(judge(ruled({ type: "string" }, "self.matches('^(a|aa)+$')"), hostile).violations).toHaveLength(1);
});

test("the scale subresource bounds its replicas", () => {
  const check = compileChecker({ type: "object" }, { scale: { specReplicasPath: ".spec.replicas" } });
  expect(check({ spec: { replicas: -1 } }, "stored").violations).toMatchObject([{ path: ["spec", "replicas"] }]);
  expect(check({ spec: { replicas: 3 } }, "stored").violations).toEqual([]);
});
