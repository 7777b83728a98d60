import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { chain, walk } from "../../support/histories/chains.js";
import { drawHistories, failuresIn } from "../../support/histories/draw.js";
import { history, play } from "../../support/histories/history.js";
import { InMemory } from "../../support/histories/in-memory.js";
import { SHRUNK } from "../../support/histories/shrunk.js";

const { seed, histories } = drawHistories({ quick: 300, full: 10_000 });

test(`in ${histories.length} histories from the seed ${seed}, no accepted write is lost, and a second run writes nothing`, async () => {
  expect(await failuresIn(histories, (one) => play(one, new InMemory()))).toBe("");
}, 14_400_000);

const chains = drawHistories({ quick: 100, full: 1_000 }, chain).histories;

test(`nor in ${chains.length} in which one field takes several steps, up, back and up again`, async () => {
  expect(await failuresIn(chains, (one) => play(one, new InMemory()))).toBe("");
}, 14_400_000);

test("nor in 200 fixed ones that stop in the middle of those steps", async () => {
  const walks = fc.sample(walk, { seed: 1, numRuns: 200 }).map((one, i) => ({ ...one, isOpen: i % 4 === 3 }));
  expect(await failuresIn(walks, (one) => play(one, new InMemory()))).toBe("");
}, 600_000);

test("nor in 300 fixed ones whose schemas declare none of the fields that change", async () => {
  const untyped = fc.sample(history, { seed: 1, numRuns: 300 }).map((one) => ({ ...one, isUntyped: true }));
  expect(await failuresIn(untyped, (one) => play(one, new InMemory()))).toBe("");
}, 600_000);

test.each(Object.entries(SHRUNK))("%s", async (_, shrunk) => {
  expect(await play(shrunk, new InMemory())).toBeGreaterThan(0);
});

test("no drawn history that once failed does so again", async () => {
  const lines = readFileSync(new URL("../../fixtures/histories.jsonl", import.meta.url), "utf8")
    .trim()
    .split("\n");
  expect(
    await failuresIn(
      lines.map((line) => JSON.parse(line)),
      (one) => play(one, new InMemory()),
    ),
  ).toBe("");
});
