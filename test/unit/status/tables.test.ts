import { expect, test } from "@jest/globals";
import { gate } from "../../../hooks/src/cluster/gate.js";
import { statusReport } from "../../../hooks/src/status/report.js";

const crd = (release: string, more: object = {}) => ({
  name: `things.${release}.example.com`,
  state: "final",
  owners: [{ tool: "crdlift", namespace: "ns", release, appVersion: "1.0.0" }],
  digest: "a",
  served: ["v1"],
  storage: "v1",
  stored: ["v1"],
  kept: [],
  ...more,
});
const cluster = (context: string, more: object = {}) => ({
  context,
  crds: [crd("a", more), crd("b"), crd("c"), crd("d")],
});

test("a cluster whose schema differs under the same version stands out, and uniform releases get no column", () => {
  const { tables } = statusReport([cluster("odd", { digest: "b" }), cluster("one"), cluster("two")], {});
  expect(tables[0].rows.map(([release]) => release)).toEqual(["ns/b", "ns/c", "ns/d"]);
  const cell = expect.stringMatching(/^1.0.0: 1 CRD \[\w{4}\]$/);
  expect(tables[1]).toEqual({
    headings: ["CLUSTERS", "ns/a"],
    rows: [
      ["one, two", cell],
      ["odd", cell],
    ],
  });
});

test("a finding is said once for its clusters, and each cluster's command names that cluster", () => {
  const stale = { stored: ["v1beta1", "v1"] };
  const { findings, extra } = statusReport([cluster("it's", stale), cluster("two", stale), cluster("well")], {});
  expect(findings).toMatchObject([{ code: "stored-versions-stale", contexts: ["it's", "two"] }]);
  const aims = extra.clusters.map(({ crds }) => crds[0].next?.split("--context ")[1]);
  expect(aims).toEqual([`'it'\\''s'`, "two", undefined]);
});

test("a gate bounds what runs at once, also after a failure", async () => {
  const inTurn = gate(3);
  let [running, most] = [0, 0];
  const work = async (i: number) => {
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    running--;
    if (i % 2) throw new Error("odd");
  };
  await Promise.allSettled(Array.from({ length: 20 }, (_, i) => inTurn(() => work(i))));
  expect([running, most]).toEqual([0, 3]);
});
