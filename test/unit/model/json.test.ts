import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { digest, parseJson, quote, stringifyJson } from "../../../hooks/src/model/json.js";

test("integers of any size survive, and text that looks like one stays text", () => {
  const big = fc
    .bigInt({ min: 2n ** 53n, max: 2n ** 64n })
    .chain((n) => fc.constantFrom(n, -n, String(n), `":${n},\\`));
  const holds = fc.property(fc.array(fc.oneof(big, fc.string(), fc.integer())), (values) => {
    expect(parseJson(stringifyJson({ values }))).toEqual({ values });
  });
  fc.assert(holds, { seed: 1, numRuns: 1_000 });
});

test("a digest ignores the order of keys, and never changes: clusters store it", () => {
  expect(digest({ b: [1, 2n ** 60n], a: "é", c: undefined })).toBe(digest({ a: "é", b: [1, 2n ** 60n] }));
  expect(digest({ a: "é", b: [1, 2n ** 60n] })).toBe("f26d38d76a98d9a43536");
});

test("a quoted value is cut short", () => {
  expect(quote("x".repeat(1_000))).toHaveLength(61);
});
