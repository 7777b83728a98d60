import { expect, test } from "@jest/globals";
import { crdPath } from "../../hooks/src/cluster/paths.js";
import { drawHistories, failuresIn } from "../support/histories/draw.js";
import { play, type History } from "../support/histories/history.js";
import { onServer } from "../support/histories/on-server.js";
import { SHRUNK } from "../support/histories/shrunk.js";
import { useWidgets } from "../support/widgets.js";

const { fresh, scenario } = useWidgets();
const { seed, histories } = drawHistories({ quick: 8, full: 200 });

test(`in ${histories.length} histories from the seed ${seed}, the API server loses no accepted write`, async () => {
  const onWidgets = async (one: History) => {
    const w = await fresh();
    await play(one, onServer(w)).finally(() => w.api.request({ method: "DELETE", path: crdPath(w.name) }));
  };
  expect(await failuresIn(histories, onWidgets, 16)).toBe("");
}, 3_600_000);

for (const [name, shrunk] of Object.entries(SHRUNK)) {
  scenario(name, async (w) => expect(await play(shrunk, onServer(w))).toBeGreaterThan(0));
}
