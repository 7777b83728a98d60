import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { parseDuration } from "../../../hooks/src/cli/duration.js";

test.each([
  ["0", 0],
  ["250ms", 250],
  ["1m30s", 90_000],
  ["1.5h", 5_400_000],
  ["5m0s", 300_000],
])("%s is %d ms", (text, ms) => {
  expect(parseDuration(text)).toBe(ms);
});

test.each(["", "60", "-1s", "1d", "s", "1 s", "1e3s", "9999h"])("%j is refused", (text) => {
  expect(parseDuration(text)).toBeUndefined();
});

test("any text gives nothing, or a time that a timer can hold", () => {
  const nearly = fc.string({ unit: fc.constantFrom(..."0123456789.msh-+e "), maxLength: 80 });
  const holds = fc.property(fc.oneof(nearly, fc.string({ unit: "binary" })), (text) => {
    const ms = parseDuration(text) ?? 0;
    expect(Number.isInteger(ms) && ms >= 0 && ms < 2 ** 31).toBe(true);
  });
  fc.assert(holds, { seed: 1, numRuns: 5_000 });
});
