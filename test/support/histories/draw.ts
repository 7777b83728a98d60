import { randomInt } from "node:crypto";
import fc from "fast-check";
import pMap from "p-map";
import { isFull } from "../full.js";
import { history, type History } from "./history.js";

/** `CRDLIFT_HISTORIES` sets how many, and `CRDLIFT_SEED` takes a number or `random`. */
export function drawHistories(
  counts: { quick: number; full: number },
  from = history,
): { seed: number; histories: History[] } {
  const { CRDLIFT_HISTORIES: count = isFull ? counts.full : counts.quick, CRDLIFT_SEED: given = 1 } = process.env;
  const seed = given === "random" ? randomInt(2 ** 31) : Number(given);
  const drawn = fc.sample(from, { seed, numRuns: Number(count) });
  return { seed, histories: drawn.map((one, i) => ({ ...one, isOpen: i % 4 === 3 })) };
}

/** Each history that fails, with its log. */
export async function failuresIn(
  histories: History[],
  play: (one: History) => Promise<unknown>,
  concurrency = 1,
): Promise<string> {
  const failureIn = (one: History) =>
    play(one).then(
      () => [],
      (error) => `${JSON.stringify(one)}\n${error.message}`,
    );
  return (await pMap(histories, failureIn, { concurrency })).flat().join("\n\n");
}
