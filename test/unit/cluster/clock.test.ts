import { expect, test } from "@jest/globals";
import { clockOffset } from "../../../hooks/src/cluster/clock.js";

test("a skewed clock is noticed, and a slow answer or a missing header is not taken for one", () => {
  const at = (ms: number) => new Date(ms).toUTCString();
  expect(clockOffset(at(160_000), 100_000, 100_500)).toBe(60_000);
  expect(clockOffset(at(40_000), 100_500, 101_000)).toBe(-60_000);
  expect([clockOffset(at(100_000), 100_000, 130_000), clockOffset(undefined, 0, 0)]).toEqual([0, 0]);
});
