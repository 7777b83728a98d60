import { expect } from "@jest/globals";
import type { Interceptor, Relayed } from "../../scripts/src/lab/relay.js";
import { crdlift, exited } from "../support/cli.js";
import { integer, object, ownersOf, useWidgets, type Widgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const OBJECTS = 60;
const steps = [{ move: { from: "spec.size", to: "spec.count" } }];
const renamed = (w: Widgets, plural?: string) => w.crd({ plural, spec: object({ count: integer }) });
const isOfWidget = ({ url }: Relayed) => /\/widgets\/w\d+/.test(url);
const written = (requests: Relayed[]) => requests.filter(({ isWrite }) => isWrite).map(({ url }) => url.split("?")[0]);
const specs = async (w: Widgets) => (await w.stored()).map(({ spec }) => spec);
const each = <T>(make: (i: number) => T) => Array.from({ length: OBJECTS }, (_, i) => make(i));

/** Of this time-out, the last 10 s are for winding down. */
const SHORT = ["--timeout=40s", "--concurrency=1"];

/** Lets some requests through, and holds the next ones until the run is this old. */
function slowAfter(w: Widgets, count: number, matches: (request: Relayed) => boolean, ageMs: number): Interceptor {
  let [seen, started] = [0, 0];
  return async (request) => {
    started ||= Date.now();
    if (!matches(request) || ++seen <= count) return undefined;
    await w.api.sleep(Math.max(0, started + ageMs - Date.now()));
    return ageMs > 40_000 ? "drop" : undefined;
  };
}

async function populate(w: Widgets) {
  await w.ship(w.crd());
  await w.putMany(OBJECTS, (size) => ({ size }));
}

scenario("an upgrade of many CRDs that meets its time-out leaves the next run only the rest", async (w) => {
  const plurals = [..."abcdefghijkl"].map((letter) => `${letter}things`);
  await w.ship(plurals.map((plural) => w.crd({ plural })));
  const next = plurals.map((plural) => renamed(w, plural));
  const isCrdPatch = ({ method, url }: Relayed) => method === "PATCH" && url.includes("/customresourcedefinitions/");
  // Each is sealed, and then five get their final CRD.
  const intercept = slowAfter(w, 12 + 5, (request) => request.isWrite && isCrdPatch(request), 41_000);
  await w.ship(next, { flags: SHORT, intercept, exits: 3 });

  const second = await w.ship(next);
  // A dry run and a write for each.
  expect(second.requests.filter(isCrdPatch)).toHaveLength(2 * 7);
  expect((await w.run(["backups"])).backups).toHaveLength(1);
  expect(await w.ship(next)).toMatchObject({ status: "unchanged" });
});

scenario("a copy that meets its time-out fails pre, and the next run copies only the rest", async (w) => {
  await populate(w);
  const intercept = slowAfter(w, 20, isOfWidget, 30_100);
  const first = await w.ship(renamed(w), { steps, phase: "pre", flags: SHORT, intercept, exits: 3 });
  const done = new Set(written(first.requests.filter(isOfWidget)));
  expect(done.size).toBeGreaterThanOrEqual(10);

  const second = await w.ship(renamed(w), { steps, phase: "pre" });
  expect(new Set(written(second.requests.filter(isOfWidget))).size).toBe(OBJECTS - done.size);
  expect(await specs(w)).toEqual(each((size) => ({ size, count: size })));
});

scenario("a restore that meets its time-out goes on from there, with two requests for each object", async (w) => {
  await populate(w);
  await w.ship(renamed(w), { steps });
  const [{ id }] = (await w.run(["backups"])).backups;
  const restore = ["restore", id, "--yes", "--release=main", `--namespace=${w.namespace}`];
  const intercept = slowAfter(w, 8, isOfWidget, 30_100);
  const first = exited(3, await crdlift(w.lab, [...restore, "--timeout=40s"], { intercept }));
  expect(first.requests.filter(isOfWidget).length).toBeGreaterThanOrEqual(8);

  const second = exited(0, await crdlift(w.lab, restore));
  expect([...first.requests, ...second.requests].filter(isOfWidget)).toHaveLength(2 * OBJECTS);
  expect(await specs(w)).toEqual(each((size) => ({ size })));
});

for (const [phases, requests] of [
  [[undefined], 2],
  [["pre", "post"], 3],
] as const) {
  scenario(`a move in ${phases.length} run(s) takes ${requests} requests for each object`, async (w) => {
    await populate(w);
    const sent = [];
    for (const phase of phases) sent.push(...(await w.ship(renamed(w), { steps, phase })).requests);
    expect(sent.filter(isOfWidget)).toHaveLength(requests * OBJECTS);
    expect(await specs(w)).toEqual(each((count) => ({ count })));
    expect(ownersOf(await w.get("w0007"), "f:spec.f:count")).toEqual(["user"]);
  });
}
