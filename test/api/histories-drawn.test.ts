import { expect, test } from "@jest/globals";
import fc from "fast-check";
import pMap from "p-map";
import { crdPath } from "../../hooks/src/cluster/paths.js";
import { isFull } from "../support/full.js";
import { computedHistory, history, play } from "../support/histories/history.js";
import { onServer } from "../support/histories/on-server.js";
import { SHRUNK } from "../support/histories/shrunk.js";
import { useWidgets } from "../support/widgets.js";

const { fresh, scenario } = useWidgets();
const count = Number(process.env.CRDLIFT_HISTORIES ?? (isFull ? 200 : 8));

test(`in ${count} histories on the API server, and a quarter as many with computed steps, each value is there and current, or a finding names it`, async () => {
  const drawn = [
    ...fc.sample(history, { seed: 20261226, numRuns: count }),
    ...fc.sample(computedHistory, { seed: 20261227, numRuns: Math.ceil(count / 4) }),
  ];
  const failures = await pMap(
    drawn,
    async (one) => {
      const w = await fresh();
      const failure = await play(one, onServer(w)).catch((error) => `${JSON.stringify(one)}\n${error.message}`);
      await w.api.request({ method: "DELETE", path: crdPath(w.name) });
      return failure ?? [];
    },
    { concurrency: 16 },
  );
  expect(failures.flat().join("\n\n")).toBe("");
}, 3_600_000);

for (const [name, shrunk] of Object.entries(SHRUNK)) {
  scenario(name, (w) => expect(play(shrunk, onServer(w))).resolves.toBeUndefined());
}
