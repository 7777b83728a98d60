import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "@jest/globals";
import { Pool, Width } from "../../../hooks/src/run/pool.js";

test("the width grows to its cap, halves once for a burst of 429s or slow answers, and then grows slowly", () => {
  const width = new Width(32);
  const answer = (count: number, started: number, took: number, throttled = false) => {
    for (let i = 0; i < count; i++) width.observe(started, started + took, throttled);
    return width.value;
  };
  expect([answer(100, 0, 10), answer(20, 100, 10, true), answer(20, 200, 5_000), answer(20, 9_000, 10)]).toEqual([
    32, 16, 8, 10,
  ]);
  expect([1, 2, 3, 4].map((i) => answer(1, i * 20_000, 5_000))).toEqual([5, 4, 4, 4]);
  expect(new Width(2).value).toBe(2);
});

test("after a failure a pool starts nothing, and throws only once its other jobs have ended", async () => {
  const pool = new Pool({ throttled: 0 }, 2);
  const ended = [];
  await pool.add(() => delay(30).then(() => void ended.push("slow")));
  await pool.add(() => Promise.reject(new Error("second")));
  await expect(pool.add(async () => void ended.push("late"))).rejects.toThrow("second");
  expect(ended).toEqual(["slow"]);
});
