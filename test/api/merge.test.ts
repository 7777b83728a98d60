import { expect } from "@jest/globals";
import { having, inPhases, move, specOf, typedUpdate } from "../support/moves.js";
import { admit } from "../support/webhook.js";
import { integer, listOf, object, text, useWidgets, type Widgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const steps = [move("a", "b")];
const FENCED = /crdlift: spec\.\w would be lost/;

/** Leaves `a → b` between its phases, and gives its `post`. */
async function bridged(w: Widgets, shipment = { steps }) {
  await w.ship(having(w, "a"));
  await w.put("w", { a: "first" });
  await w.ship(having(w, "b"), { ...shipment, phase: "pre" });
  return () => w.ship(having(w, "b"), { ...shipment, phase: "post" });
}

for (const [first, second] of ["ab", "ba"]) {
  scenario(
    `a value outlasts a typed update that knows only ${first}, and then one that knows only ${second}`,
    async (w) => {
      const post = await bridged(w);
      await typedUpdate(w, [first]);
      await expect(typedUpdate(w, [second])).rejects.toThrow(FENCED);
      await post();
      expect(await specOf(w)).toEqual({ b: "first" });
      await typedUpdate(w, ["b"]);
    },
  );

  scenario(`an edit to ${first} outlasts a typed update that knows only ${second}`, async (w) => {
    const post = await bridged(w);
    await w.patch("w", { spec: { [first]: "edited" } });
    await expect(typedUpdate(w, [second])).rejects.toThrow(FENCED);
    await post();
    expect(await specOf(w)).toEqual({ b: "edited" });
  });
}

scenario("an untyped field is fenced like any other", async (w) => {
  const untyped = (name: string) =>
    w.crd({ spec: object({ [name]: { "x-kubernetes-preserve-unknown-fields": true } }) });
  await w.ship(untyped("a"));
  await w.put("w", { a: { deep: [1] } });
  await w.ship(untyped("b"), { steps, phase: "pre" });
  await typedUpdate(w, ["a"], { a: { deep: [2] } });
  await expect(typedUpdate(w, ["b"])).rejects.toThrow(FENCED);
  await w.ship(untyped("b"), { steps, phase: "pre" });
  await typedUpdate(w, ["b"]);
  await w.ship(untyped("b"), { steps, phase: "post" });
  expect(await specOf(w)).toEqual({ b: { deep: [2] } });
});

scenario("a target that its source doesn't give outlasts the old operator's typed update", async (w) => {
  const shipment = { steps: [{ ...move("a", "b"), when: "self != 'none'" }, { drop: { path: "spec.a" } }] };
  await w.ship(having(w, "a"));
  await w.put("w", { a: "none" });
  await w.ship(having(w, "b"), { ...shipment, phase: "pre" });
  await w.patch("w", { spec: { b: "mine" } });
  await w.ship(having(w, "b"), { ...shipment, phase: "pre" });
  await expect(typedUpdate(w, ["a"])).rejects.toThrow(FENCED);
  await w.ship(having(w, "b"), { ...shipment, phase: "post" });
  expect(await specOf(w)).toEqual({ b: "mine" });
});

for (const [change, first, second] of [
  ["drops", ["a", "b"], ["a"]],
  ["adds", ["a"], ["a", "b"]],
]) {
  scenario(`a target that an unfinished upgrade ${change} is fenced, as one operator lacks it`, async (w) => {
    await w.ship(having(w, ...first), { version: "1" });
    await w.put("w", { a: "first" });
    await w.ship(having(w, ...second), { version: "2", phase: "pre" });
    for (let run = 0; run < 2; run++) await w.ship(having(w, "b"), { steps, version: "3", phase: "pre" });
    await w.patch("w", { spec: { b: "edited" } });
    await expect(typedUpdate(w, ["a"])).rejects.toThrow(FENCED);
    await w.ship(having(w, "b"), { steps, version: "3", phase: "post" });
    expect(await specOf(w)).toEqual({ b: "edited" });
  });
}

scenario("a target that only one of two earlier owners has is fenced", async (w) => {
  await w.ship(having(w, "a"), { release: "other", version: "1" });
  await w.put("w", { a: "first" });
  await w.ship(having(w, "a", "b"), { version: "2" });
  await inPhases(w, having(w, "b"), { steps, version: "3" });
  await w.patch("w", { spec: { b: "edited" } });
  await expect(typedUpdate(w, ["a"])).rejects.toThrow(FENCED);
});

scenario("the release's own manifest may drop a target that the old release has too", async (w) => {
  await w.ship(having(w, "a", "b", "c"), { resources: [w.manifest("w", { b: "old", c: "x" })] });
  const shipment = { steps, resources: [w.manifest("w", { c: "x" })] };
  await w.ship(having(w, "b", "c"), { ...shipment, phase: "pre" });
  await typedUpdate(w, ["a", "b", "c"]);
  await w.ship(having(w, "b", "c"), { ...shipment, phase: "post" });
  expect(await specOf(w)).toEqual({ c: "x" });
});

scenario("a patch to one field of a dropped source erases nothing from a target that both releases have", async (w) => {
  const holding = (...names: string[]) =>
    w.crd({ spec: object(Object.fromEntries(names.map((name) => [name, object({ x: text, y: text })]))) });
  await w.ship(holding("a", "b"));
  await w.put("w", { a: { x: "1", y: "2" } });
  await w.ship(holding("b"), { steps, phase: "pre" });
  await typedUpdate(w, ["b"]);
  await w.patch("w", { spec: { a: { x: "edited" } } });
  const { found } = await w.ship(holding("b"), { steps, phase: "post", exits: null });
  expect(found("migration-conflict")).toHaveLength(1);
  expect(await specOf(w)).toEqual({ a: { x: "edited" }, b: { x: "1", y: "2" } });
});

scenario("past the items that a rule looks at, a value that both operators drop comes from the backup", async (w) => {
  const listing = (field: string) =>
    w.crd({ spec: object({ items: { type: "array", items: object({ name: text, [field]: text }) } }) });
  const inItems = [move("items[*].a", "items[*].b")];
  const bare = Array.from({ length: 101 }, (_, i) => ({ name: `${i}` }));
  await w.ship(listing("a"));
  await w.put("w", { items: bare.with(100, { name: "100", a: "x" }) });
  await w.ship(listing("b"), { steps: inItems, phase: "pre" });
  await typedUpdate(w, [], { items: bare });
  await w.ship(listing("b"), { steps: inItems, phase: "post" });
  expect((await specOf(w)).items[100]).toEqual({ name: "100", b: "x" });
});

scenario("a patch to one field of an object that a typed update has dropped removes none of the others", async (w) => {
  const holding = (name: string) => w.crd({ spec: object({ [name]: object({ x: text, y: text }) }) });
  await w.ship(holding("a"));
  await w.put("w", { a: { x: "1", y: "2" } });
  await w.ship(holding("b"), { steps, phase: "pre" });
  await typedUpdate(w, ["a"]);
  await w.patch("w", { spec: { b: { x: "edited" } } });
  await w.ship(holding("b"), { steps, phase: "post" });
  expect(await specOf(w)).toEqual({ b: { x: "edited", y: "2" } });
});

scenario(
  "pre copies the other fields, although one step is put off because its field is only deprecated",
  async (w) => {
    await w.ship(having(w, "a", "c"));
    await w.put("w", { a: "x" });
    await w.ship(having(w, "b", "c", "d"), { steps: [...steps, move("c", "d")], phase: "pre" });
    expect(await specOf(w)).toEqual({ a: "x", b: "x" });
  },
);

scenario("a setting is removed on purpose by a write that sets the marker", async (w) => {
  const post = await bridged(w);
  await typedUpdate(w, ["a"]);
  await expect(w.patch("w", { spec: { a: null } })).rejects.toThrow(/also set crdliftBridge to true/);
  await w.patch("w", { crdliftBridge: true, spec: { a: null } });
  await post();
  const { spec, crdliftBridge } = await w.get("w");
  expect([spec, crdliftBridge]).toEqual([{}, undefined]);
});

scenario("a manifest that renames the field between the phases keeps its value", async (w) => {
  const post = await bridged(w);
  await w.put("w", { b: "first" });
  expect((await post()).findings).toEqual([]);
  expect(await specOf(w)).toEqual({ b: "first" });
});

scenario("a typed edit of the old field, by a release that knows both, wins", async (w) => {
  const post = await bridged(w);
  await typedUpdate(w, ["a", "b"], { a: "edited" });
  await post();
  expect(await specOf(w)).toEqual({ b: "edited" });
});

scenario("a key moves out of a free-form map that the new schema still has", async (w) => {
  const config = { type: "object", additionalProperties: text };
  await w.ship(w.crd({ spec: object({ config }) }));
  await w.put("w", { config: { level: "debug", other: "x" } });
  await inPhases(w, w.crd({ spec: object({ config, level: text }) }), { steps: [move("config.level", "level")] });
  expect(await specOf(w)).toEqual({ config: { other: "x" }, level: "debug" });
});

scenario("crdlift's own copy goes when its condition turns false", async (w) => {
  const pausing = [
    { set: { path: "spec.state", value: "'paused'" }, when: "object.spec.?pause == optional.of(true)" },
    { drop: { path: "spec.pause" } },
  ];
  await w.ship(w.crd({ spec: object({ pause: { type: "boolean" } }) }));
  for (const name of ["w", "still"]) await w.put(name, { pause: true });
  await w.ship(having(w, "state"), { steps: pausing, phase: "pre" });
  await w.patch("w", { spec: { pause: false } });
  await w.ship(having(w, "state"), { steps: pausing, phase: "post" });
  expect([await specOf(w), await specOf(w, "still")]).toEqual([{}, { state: "paused" }]);
});

scenario("a default yields to a value that an old client sets between the phases", async (w) => {
  const filling = [move("a", "b", { onConflict: "keepNew" }), { default: { path: "spec.b", value: "standard" } }];
  await w.ship(having(w, "a"));
  await w.put("w", {});
  await w.ship(having(w, "b"), { steps: filling, phase: "pre" });
  expect(await specOf(w)).toEqual({ b: "standard" });
  await w.patch("w", { spec: { a: "mine" } });
  await w.ship(having(w, "b"), { steps: filling, phase: "post" });
  expect(await specOf(w)).toEqual({ b: "mine" });
});

scenario("a setting that the release's own resource no longer has goes at both ends", async (w) => {
  await w.ship(having(w, "a", "c"), { resources: [w.manifest("w", { a: "old", c: "x" })] });
  await inPhases(w, having(w, "b", "c"), { steps, resources: [w.manifest("w", { c: "x" })] });
  expect(await specOf(w)).toEqual({ c: "x" });
});

scenario("a setting that its applier drops between the phases goes at both ends", async (w) => {
  const post = await bridged(w);
  await w.put("w", {});
  await post();
  expect((await specOf(w)) ?? {}).toEqual({});
});

scenario("a value leaves status only once spec has it, while the operator writes status", async (w) => {
  await w.ship(w.crd({ spec: object({ size: integer }), status: object({ id: text, beat: integer }) }));
  await w.putMany(60, () => ({ size: 1 }));
  const names = (await w.stored()).map(({ metadata }) => metadata.name);
  for (const name of names) await w.patch(`${name}/status`, { status: { id: name } });
  const next = w.crd({ spec: object({ size: integer, id: text }), status: object({ beat: integer }) });
  const taking = [{ set: { path: "spec.id", value: "object.status.id" } }, { drop: { path: "status.id" } }];
  // Each write of crdlift's to an object is followed at once by one of the operator's.
  const seen = new Map<string, number>();
  const intercept = async ({ isWrite, url }) => {
    const [name] = /(?<=widgets\/)w\d+/.exec(url) ?? [];
    const beat = name && isWrite ? seen.set(name, (seen.get(name) ?? 0) + 1).get(name) : undefined;
    if (beat === 2 || beat === 3) await w.patch(`${name}/status`, { status: { beat } }, { manager: "operator" });
  };
  await w.ship(next, { steps: taking, intercept });
  expect((await w.stored()).map(({ spec, status }) => [spec.id, status.id])).toEqual(
    names.map((id) => [id, undefined]),
  );
});

const tiering = { steps: [{ set: { path: "spec.tier", value: "object.spec.a + '-tier'" } }], version: "2" };
const AFTER_A_SET = {
  "another object had been unwritable": async (w: Widgets, edit) => {
    await w.put("stuck", { a: "y" });
    await w.ship(having(w, "a", "tier"), { ...tiering, phase: "pre" });
    await w.patch("stuck", { spec: { a: "z" } });
    const intercept = ({ isWrite, url }) => (isWrite && url.includes("/stuck") ? { status: 422 } : undefined);
    await w.ship(having(w, "a", "tier"), { ...tiering, phase: "post", intercept, exits: null });
    await edit();
  },
  "a rollback": async (w: Widgets, edit) => {
    await inPhases(w, having(w, "a", "tier"), tiering);
    await edit();
    await inPhases(w, having(w, "a"), { version: "1", flags: ["--rollback"] });
  },
  "the record has been replaced away": async (w: Widgets, edit) => {
    await inPhases(w, having(w, "a", "tier"), tiering);
    await edit();
    const { metadata } = await w.live();
    const crd = having(w, "a", "tier");
    const body = { ...crd, metadata: { ...crd.metadata, resourceVersion: metadata.resourceVersion } };
    await w.api.request({ method: "PUT", path: `/apis/${crd.apiVersion}/customresourcedefinitions/${w.name}`, body });
  },
};
for (const [event, happen] of Object.entries(AFTER_A_SET)) {
  scenario(`an edit to the result of a set stays after ${event}`, async (w) => {
    await w.ship(having(w, "a"), { version: "1" });
    await w.put("w", { a: "x" });
    await happen(w, () => w.patch("w", { spec: { tier: "mine" } }));
    await inPhases(w, having(w, "a", "tier"), tiering);
    expect(await w.get("w")).toMatchObject({ spec: { a: "x", tier: "mine" } });
    expect((await w.get("w")).metadata.annotations).toBeUndefined();
  });
}

scenario("a finished step doesn't run again when it is edited", async (w) => {
  await (
    await bridged(w)
  )();
  await w.ship(having(w, "a", "b"), { steps });
  await w.patch("w", { spec: { a: "new" } });
  await inPhases(w, having(w, "a", "b"), { steps: [move("a", "b", { onConflict: "keepNew" })] });
  expect(await specOf(w)).toEqual({ a: "new", b: "first" });
});

scenario("a name that comes back in a release that skips its move is a refusal", async (w) => {
  await w.ship(having(w, "a"));
  await w.put("w", { a: "first" });
  const refused = await w.ship(having(w, "a", "b"), { steps, phase: "pre", exits: 1 });
  expect(refused).toMatchObject({ writes: [], findings: [{ code: "migration-ambiguous", path: "spec.a" }] });
});

scenario("a name that comes back after a move with a condition is a conflict, and both values stay", async (w) => {
  const conditional = [{ ...move("a", "b"), when: "self != ''" }];
  await w.ship(having(w, "a"));
  await w.put("w", { a: "first" });
  await w.ship(having(w, "a", "b"), { steps: conditional, phase: "pre" });
  await w.patch("w", { spec: { a: "new meaning" } });
  const refused = await w.ship(having(w, "a", "b"), { steps: conditional, phase: "post", exits: 1 });
  expect([refused.found("migration-conflict").length, await specOf(w)]).toEqual([1, { a: "new meaning", b: "first" }]);
});

for (const start of ["a first install", "an upgrade"]) {
  scenario(`a deprecated field's value moves in the release that drops it, after ${start}`, async (w) => {
    if (start === "an upgrade") await w.ship(having(w, "a"), { version: "1" });
    await inPhases(w, having(w, "a", "b"), { steps, version: "2" });
    await w.put("w", { a: "first" });
    await w.patch("w", { spec: { a: "edited" } });
    await inPhases(w, having(w, "b"), { steps, version: "3" });
    expect(await specOf(w)).toEqual({ b: "edited" });
  });
}

scenario("in a deprecation window that a newer version ends, an edit to the old field is carried over", async (w) => {
  const both = w.crd({ spec: object({ a: text, b: text }), versions: ["v1", "v2"], storage: "v1" });
  both.spec.versions[1].schema.openAPIV3Schema.properties.spec = object({ b: text });
  await w.ship(having(w, "a"), { version: "1" });
  await w.put("w", { a: "first" });
  await inPhases(w, both, { steps, version: "2" });
  expect(await specOf(w)).toEqual({ a: "first", b: "first" });
  await w.patch("w", { spec: { a: "edited" } });
  await inPhases(w, w.crd({ spec: object({ b: text }), versions: ["v2"] }), { steps, version: "3" });
  expect(await specOf(w, "w", "v2")).toEqual({ b: "edited" });
});

scenario("another team's Application can't change a field that is no longer read", async (w) => {
  const metadata = { annotations: { "argocd.argoproj.io/tracking-id": `tenant:${w.group}/Widget:${w.namespace}/w` } };
  const sync = (spec: object) => w.put("w", spec, { manager: "argocd-controller", metadata });
  await w.ship(having(w, "a"));
  await sync({ a: "allow" });
  await inPhases(w, having(w, "b"), { steps });
  await sync({ a: "allow" });
  await expect(sync({ a: "deny" })).rejects.toThrow(/spec\.a has moved to spec\.b.*crdlift convert/);
  expect((await sync({ b: "deny" })).spec).toEqual({ b: "deny" });
});

scenario("an owner that stops in the middle of a chain gets its field", async (w) => {
  const chart = { flags: ["--chart=widgets"] };
  const migrations = [[move("a", "b")], [move("b", "c")]];
  for (const release of ["main", "other"]) await w.ship(having(w, "a"), { ...chart, release, version: "1" });
  await w.put("w", { a: "x" });
  await inPhases(w, having(w, "c"), { ...chart, migrations, version: "3" });
  await inPhases(w, having(w, "b"), { ...chart, migrations: [migrations[0]], version: "2", release: "other" });
  expect(await specOf(w)).toMatchObject({ b: "x", c: "x" });
});

scenario("a value stays in its field while admission strips the label that it moves to", async (w) => {
  await w.ship(having(w, "team", "c"));
  await w.put("w", { team: "red" });
  await admit(w, { mutate: ({ metadata }) => delete metadata.labels });
  const outcome = await w.ship(having(w, "c"), {
    steps: [{ move: { from: "spec.team", to: "metadata.labels.team" } }],
  });
  expect([await specOf(w), outcome.found("admission-changes-value").length]).toEqual([{ team: "red" }, 1]);
});

scenario("an object that is edited just after the backup has read it is copied all the same", async (w) => {
  await w.ship(w.crd({ spec: object({ port: integer, a: text }) }));
  await w.put("w", { port: 80, a: "first" });
  let isEdited = false;
  const intercept = async ({ isWrite, url }) => {
    if (isEdited || !isWrite || !url.includes("/secrets")) return;
    isEdited = true;
    await w.patch("w", { spec: { port: 81, a: "edited" } });
  };
  const retyping = [move("port", "port", { value: "string(self)" }), ...steps];
  await w.ship(having(w, "port", "b"), { steps: retyping, phase: "pre", intercept, version: "2" });
  expect([isEdited, await specOf(w)]).toEqual([true, { port: "81", a: "edited", b: "edited" }]);
  await w.run(["restore", "--yes"]);
  expect(await specOf(w)).toEqual({ port: 81, a: "edited" });
});

scenario("a server that is seconds late with the bridge's schema fails no copy", async (w) => {
  await w.ship(having(w, "a"));
  await w.put("w", { a: "x" });
  let late;
  const intercept = ({ isWrite, url, body }) => {
    if (late || !isWrite || !url.includes("/customresourcedefinitions/")) return;
    const write = { method: "PATCH", patch: "json", path: url, body: JSON.parse(body) } as const;
    late = w.api.sleep(4_000).then(() => w.api.request(write));
    return "store-nothing" as const;
  };
  const { writes } = await w.ship(having(w, "b"), { steps, phase: "pre", intercept }).finally(() => late);
  expect(writes.some(({ url, status }) => url.includes("/widgets/w") && status === 422)).toBe(true);
  expect(await specOf(w)).toEqual({ a: "x", b: "x" });
});

scenario("each of 600 list items keeps the edit that it got between the phases", async (w) => {
  const shape = (field: string) => w.crd({ spec: object({ all: listOf(object({ name: text, [field]: integer })) }) });
  const all = (field: string, from: number) =>
    Array.from({ length: 600 }, (_, i) => ({ name: `n${i}`, [field]: from + i }));
  const shipment = { steps: [move("all[*].a", "all[*].b")] };
  await w.ship(shape("a"));
  await w.put("w", { all: all("a", 0) });
  await w.ship(shape("b"), { ...shipment, phase: "pre" });
  await w.patch("w", { spec: { all: (await specOf(w)).all.map((item) => ({ ...item, a: item.a + 1000 })).reverse() } });
  await w.ship(shape("b"), { ...shipment, phase: "post" });
  expect(await specOf(w)).toEqual({ all: all("b", 1000).reverse() });
});

scenario("an object that is nested 5,000 deep is named", async (w) => {
  const free = { "x-kubernetes-preserve-unknown-fields": true };
  await w.ship(w.crd({ spec: object({ a: text, free }) }));
  const manifest = JSON.stringify(w.manifest("deep", { a: "x", free: "HERE" }));
  const body = manifest.replace('"HERE"', "[".repeat(5_000) + "]".repeat(5_000));
  await w.lab.kubectl(["create", `--raw=${w.path()}`, "--filename=-"], { input: body });
  expect(await w.ship(w.crd({ spec: object({ b: text, free }) }), { steps, phase: "pre", exits: 1 })).toMatchObject({
    writes: [],
    findings: [{ code: "object-too-deep", object: `${w.namespace}/deep` }],
  });
});

scenario("`plan` and `pre` agree about an object whose namespace is gone", async (w) => {
  const namespace = `${w.namespace}-gone`;
  await w.ship(having(w, "a"));
  await w.api.request({ method: "POST", path: "/api/v1/namespaces", body: { metadata: { name: namespace } } });
  const body = w.manifest("w", { a: "x" }, { metadata: { namespace } });
  await w.api.request({ method: "POST", path: w.path().replace(`/${w.namespace}/`, `/${namespace}/`), body });
  await w.api.request({ method: "DELETE", path: `/api/v1/namespaces/${namespace}` });
  const finalized = { metadata: { name: namespace }, spec: { finalizers: [] } };
  await w.api.request({ method: "PUT", path: `/api/v1/namespaces/${namespace}/finalize`, body: finalized });
  for (const run of [{ command: "plan" }, { phase: "pre" }] as const) {
    const { writes, found } = await w.ship(having(w, "b"), { steps, ...run, exits: 1 });
    expect([writes, found("namespace-missing")]).toMatchObject([[], [{ object: `${namespace}/w` }]]);
  }
});
