import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { usableRecord } from "../../../hooks/src/model/record.js";
import { assessCrds } from "../../../hooks/src/plan/planner.js";
import { prepareRelease } from "../../../hooks/src/plan/prepare.js";
import { newHistory } from "../../../hooks/src/model/run-history.js";
import { InMemory } from "../../support/histories/in-memory.js";
import { crdOf, releaseOf, releasesOf } from "../../support/histories/releases.js";
import { normaliseSpec } from "../../../hooks/src/schema/normalise.js";

// Release 1 renames a field, and release 2 gives up another that the object sets.
const shapes = releasesOf([[{ kind: "rename", pick: 0, to: 1 }], [{ kind: "abandon", pick: 0, to: 0 }]]);
const shipment = (version: number, phase?: "pre" | "post", release = "main") => ({
  shape: shapes[version],
  release,
  version,
  phase,
  rollback: false,
});

async function installed(...more: ReturnType<typeof shipment>[]) {
  const world = new InMemory();
  await world.ship(shipment(0));
  await world.write("apply", "v1", { kind: "Widget", metadata: { name: "w" }, spec: { a: 1, p0: { a: 2 } } });
  for (const next of more) await world.ship(next);
  return world;
}

function stateIn({ live, group }: InMemory, { shape, version, phase, rollback }: ReturnType<typeof shipment>) {
  const release = prepareRelease(releaseOf(shape, group));
  const me = { namespace: "apps", release: "main", chart: "widgets", appVersion: `${version + 1}.0.0` };
  const others = (live && usableRecord(live.metadata)?.owners.filter((owner) => owner.release !== "main")) ?? [];
  const circumstances = {
    self: { ...me, applications: [] },
    settings: { me, phase, rollback },
    history: newHistory(),
  };
  const { missing, present } = assessCrds(
    release,
    [{ shipped: release.crds[0], live, others, readings: [] }],
    circumstances,
  );
  return [...missing, ...present][0].state.kind;
}

const overwritten = async () => {
  const world = await installed(shipment(1, "pre"));
  world.live = { ...world.live!, spec: normaliseSpec(crdOf(shapes[0], world.group).spec) };
  return world;
};
const contested = async () => {
  const world = await installed(shipment(0, undefined, "other"));
  const { metadata } = world.live!;
  const annotations = {
    "crdlift.dev/record": metadata.annotations!["crdlift.dev/record"].replace(
      /("other","chart":)"widgets"/,
      '$1"rival"',
    ),
  };
  world.live = { ...world.live!, metadata: { ...metadata, annotations } };
  return world;
};

/** For each state: a cluster, a run, that run's steps, and the state that it leaves. */
const ROWS = {
  absent: [async () => new InMemory(), shipment(0, "pre"), ["create"], "current"],
  vanished: [async () => new InMemory(), shipment(0, "post"), ["create"], "vanished"],
  outdated: [installed, shipment(1, "pre"), ["backup", "bridge", "copy"], "bridged"],
  overwritten: [overwritten, shipment(1, "pre"), ["backup", "bridge"], "bridged"],
  bridged: [
    () => installed(shipment(1, "pre")),
    shipment(1, "post"),
    ["wait-rollout", "backup", "migrate", "seal", "finalize"],
    "current",
  ],
  retaining: [() => installed(shipment(2)), shipment(2), [], "retaining"],
  current: [() => installed(shipment(1)), shipment(1), [], "current"],
  returning: [() => installed(shipment(1)), shipment(0, "pre"), ["backup", "bridge", "copy"], "bridged"],
  "rolled-back": [
    () => installed(shipment(1), shipment(1, undefined, "other")),
    { ...shipment(0, "pre"), rollback: true },
    ["backup", "bridge", "copy"],
    "rolled-back",
  ],
  superseded: [
    () => installed(shipment(1, undefined, "other")),
    shipment(0),
    ["wait-rollout", "backup", "migrate"],
    "superseded",
  ],
  contested: [contested, shipment(1, "pre"), ["backup", "bridge", "copy"], "contested"],
} as const;

test.each(Object.entries(ROWS))("the moves from %s", async (state, [arrange, run, actions, end]) => {
  const world = await arrange();
  expect([stateIn(world, run), world.plan(run).steps.map(({ action }) => action)]).toEqual([state, actions]);
  expect([(await world.ship(run)).isRefused, stateIn(world, run)]).toEqual([state === "vanished", end]);
});

test("the manual's table has these states", () => {
  const [, table] = readFileSync(new URL("../../../docs/contributors/architecture.md", import.meta.url), "utf8").split(
    /## The (?:states|bridge)/,
  );
  expect([...table.matchAll(/^\| `([a-z-]+)`/gm)].map(([, state]) => state)).toEqual(Object.keys(ROWS));
});
