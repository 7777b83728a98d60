import { expect, test } from "@jest/globals";
import fc from "fast-check";
import pMap from "p-map";
import { beforeFullUpgrade, endState, fullUpgrade } from "../../support/full-upgrade.js";
import { useWidgets, type Widgets } from "../../support/widgets.js";

const { fresh } = useWidgets();
const SEED = 20260301;
/** Renewals come by the clock, so they would make the count of writes vary. */
const counts = ({ isWrite, method, url }) => isWrite && !(method === "PUT" && url.includes("/leases/"));

/** Runs both phases, killing crdlift at its nth write and running that phase again. Returns how many writes it saw. */
async function upgradeCutAt(w: Widgets, cut: number): Promise<number> {
  let seen = 0;
  for (const phase of ["pre", "post"] as const) {
    let hasCut = false;
    const { code } = await fullUpgrade(w, {
      phase,
      exits: null,
      intercept(request, child) {
        if (hasCut) return "drop";
        if (!counts(request) || ++seen !== cut) return;
        hasCut = child.kill("SIGKILL");
        return "drop-answer";
      },
    });
    expect(code).toBe(hasCut ? null : 0);
    if (!hasCut) continue;
    await w.expireLock();
    await fullUpgrade(w, { phase });
  }
  return seen;
}

test("an upgrade cut off at each of its writes in turn, and run again, ends as an unbroken one does", async () => {
  const whole = await fresh();
  await beforeFullUpgrade(whole);
  const writes = await upgradeCutAt(whole, 0);
  const expected = await endState(whole);
  expect(writes).toBeGreaterThan(20);
  expect((await whole.get("a")).spec).toEqual({ resources: { size: 1 }, mode: "Performance", kept: "y" });

  // Each write lands, and its answer is lost. The seed decides which cuts share the server.
  const cuts = Array.from({ length: writes }, (_, i) => i);
  const [order = cuts] = fc.sample(fc.shuffledSubarray(cuts, { minLength: writes }), { seed: SEED, numRuns: 1 });
  await pMap(
    order,
    async (i) => {
      const w = await fresh();
      await beforeFullUpgrade(w);
      expect(await upgradeCutAt(w, i + 1)).toBeGreaterThan(i);
      expect({ cut: i + 1, state: await endState(w) }).toEqual({ cut: i + 1, state: expected });
    },
    { concurrency: 6 },
  );
}, 900_000);
