import { expect, test } from "@jest/globals";
import { mapFew, Width } from "../../../hooks/src/run/pool.js";

test("the width grows to its cap, halves once for a burst of 429s or slow answers, and then grows slowly", () => {
  const width = new Width(32);
  const answer = (count: number, started: number, took: number, throttled = false) => {
    for (let i = 0; i < count; i++) width.observe(started, started + took, throttled);
    return width.value;
  };
  expect([answer(100, 0, 10), answer(20, 100, 10, true), answer(20, 200, 5_000), answer(20, 9_000, 10)]).toEqual([
    32, 16, 8, 10,
  ]);
  expect(new Width(2).value).toBe(2);
});

test("mapFew keeps the order, and starts nothing after a failure", async () => {
  expect(await mapFew([3, 1, 2], (n) => new Promise((resolve) => setTimeout(resolve, n, n)), 2)).toEqual([3, 1, 2]);
  const started = [];
  const failing = async (n: number) => {
    if (started.push(n) === 2) throw new Error("second");
  };
  await expect(mapFew([1, 2, 3], failing, 1)).rejects.toThrow("second");
  expect(started).toEqual([1, 2]);
});
