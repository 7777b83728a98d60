import { expect } from "@jest/globals";
import { integer, listOf, object, ownersOf, text, useWidgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const rename = [{ move: { from: "spec.size", to: "spec.resources.size" } }];
const renamed = object({ resources: object({ size: integer }), colour: text });

scenario("between the phases each operator sees its own shape, and then the old path goes", async (w) => {
  const mode = (...values: string[]) => ({ type: "string", enum: values });
  const old = object(
    {
      size: { type: "integer", default: 3 },
      target: text,
      rules: listOf(object({ host: text })),
      mode: mode("Fast"),
      legacy: text,
    },
    { required: ["target"] },
  );
  const spec = object(
    {
      resources: object({ size: { type: "integer", default: 4 } }),
      targets: listOf(text),
      rules: listOf(object({ hostname: text }, { required: ["hostname"] })),
      mode: mode("Performance"),
      tier: text,
    },
    { required: ["targets", "tier"] },
  );
  const steps = [
    ...rename,
    { move: { from: "spec.target", to: "spec.targets[0]" } },
    { move: { from: "spec.rules[*].host", to: "spec.rules[*].hostname" } },
    { map: { path: "spec.mode", values: { Fast: "Performance" } } },
    { default: { path: "spec.tier", value: "standard" } },
    { drop: { path: "spec.legacy" } },
  ];
  await w.ship(w.crd({ spec: old }));
  const before = {
    size: 9007199254740993n,
    target: "t",
    rules: [{ host: "a" }, { host: "b" }],
    mode: "Fast",
    legacy: "x",
  };
  await w.put("a", before);
  const after = {
    resources: { size: before.size },
    targets: ["t"],
    rules: [{ hostname: "a" }, { hostname: "b" }],
    mode: "Performance",
    tier: "standard",
  };

  await w.ship(w.crd({ spec }), { steps, phase: "pre" });
  const rules = [
    { host: "a", hostname: "a" },
    { host: "b", hostname: "b" },
  ];
  expect((await w.get("a")).spec).toEqual({ ...after, ...before, rules });
  expect((await w.ship(w.crd({ spec }), { steps, phase: "pre" })).writes).toEqual([]);

  expect((await w.ship(w.crd({ spec }), { steps, phase: "post" })).findings).toEqual([]);
  const item = await w.get("a");
  expect([item.spec, item.metadata.annotations, item.metadata.generation]).toEqual([after, undefined, 3]);
  expect(await w.schema()).toEqual(spec);
  expect((await w.ship(w.crd({ spec }), { steps })).writes).toEqual([]);
});

scenario("an edit to either side between the phases is kept, and one to both is a conflict", async (w) => {
  await w.ship(w.crd());
  for (const name of ["old", "new", "both"]) await w.put(name, { size: 1 });
  const next = w.crd({ spec: renamed });
  await w.ship(next, { steps: rename, phase: "pre" });
  await w.patch("old", { spec: { size: 2 } });
  await w.patch("new", { spec: { resources: { size: 3 } } });
  await w.patch("both", { spec: { size: 4, resources: { size: 5 } } });
  await w.put("late", { size: 6 });
  const refused = await w.ship(next, { steps: rename, phase: "post", exits: 1 });
  expect(refused.found("migration-conflict")).toMatchObject([{ object: `${w.namespace}/both`, path: "spec.size" }]);
  expect(refused.writes).toEqual([]);

  await w.ship(next, { steps: rename, phase: "post", flags: ["--allow=migration-conflict"] });
  const specs = Object.fromEntries((await w.stored()).map(({ metadata, spec }) => [metadata.name, spec]));
  expect(specs).toEqual({
    old: { resources: { size: 2 } },
    new: { resources: { size: 3 } },
    both: { size: 4, resources: { size: 5 } },
    late: { resources: { size: 6 } },
  });
  expect(await w.fields()).toContain("size");
});

for (const phases of [["pre", "post"], [undefined]] as const) {
  scenario(`field ownership follows a moved field, in ${phases.length} run(s)`, async (w) => {
    const ports = (field: string) =>
      listOf(object({ name: text, [field]: integer }, { required: ["name"] }), {
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
      });
    await w.ship(w.crd({ spec: object({ size: integer, colour: text, ports: ports("port") }), versions: ["v1beta1"] }));
    await w.put("a", { size: 1, colour: "red", ports: [{ name: "web", port: 80 }] }, { version: "v1beta1" });
    await w.put("a", { ports: [{ name: "debug", port: 81 }] }, { version: "v1beta1", manager: "other" });
    const steps = [
      ...rename,
      { move: { from: "spec.ports[*].port", to: "spec.ports[*].number" } },
      { map: { path: "spec.colour", values: { red: "Red" } } },
    ];
    const next = w.crd({ spec: object({ ...renamed.properties, ports: ports("number") }) });
    for (const phase of phases) {
      await w.ship(next, { steps, phase });
      expect(ownersOf(await w.get("a"), "f:spec.f:resources.f:size")).toEqual(phase === "pre" ? [] : ["user"]);
    }
    const item = await w.get("a");
    expect([ownersOf(item, "f:spec.f:colour"), ownersOf(item, "f:spec")]).toEqual([["user"], ["other", "user"]]);
    const applied = await w.put("a", { colour: "Blue" }, { force: false });
    expect(applied.spec).toEqual({ colour: "Blue", ports: [{ name: "debug", number: 81 }] });
  });
}

scenario(
  "the old path stays where another team's deployer still sends it, and an edit that would go unseen is rejected",
  async (w) => {
    await w.ship(w.crd());
    const metadata = { annotations: { "meta.helm.sh/release-name": "team", "meta.helm.sh/release-namespace": "b" } };
    await w.put("theirs", { size: 1 }, { manager: "helm", metadata });
    await w.put("mine", { size: 2 });
    const next = w.crd({ spec: { ...renamed, required: ["resources"] } });
    const outcome = await w.ship(next, { steps: rename });
    expect(outcome.findings).toMatchObject([
      { code: "field-in-use", path: "spec.size", message: expect.stringContaining("b/team") },
    ]);
    expect((await w.stored()).map(({ spec }) => spec)).toEqual([
      { resources: { size: 2 } },
      { size: 1, resources: { size: 1 } },
    ]);
    expect((await w.ship(next, { steps: rename })).writes).toEqual([]);
    await w.put("theirs", { size: 1, colour: "red" }, { manager: "helm", metadata, force: false });
    for (const name of ["theirs", "another"])
      await expect(w.put(name, { size: 7 }, { manager: "helm", metadata })).rejects.toThrow(/crdlift convert/);
    await w.put("theirs", { resources: { size: 7 } }, { manager: "helm", metadata });
    await w.ship(next, { steps: rename });
    expect([(await w.get("theirs")).spec, await w.fields()]).toEqual([
      { resources: { size: 7 } },
      ["colour", "resources"],
    ]);
  },
);

scenario("a moved value with no place stops the upgrade in pre, unless a drop names it", async (w) => {
  await w.ship(w.crd({ spec: object({ ref: object({ name: text, namespace: text }) }) }));
  await w.put("a", { ref: { name: "n", namespace: "elsewhere" } });
  const next = w.crd({ spec: object({ refs: listOf(object({ name: text })) }) });
  const steps = [{ move: { from: "spec.ref", to: "spec.refs[0]" } }];
  expect(await w.ship(next, { steps, phase: "pre", exits: 1 })).toMatchObject({
    writes: [],
    findings: expect.arrayContaining([
      expect.objectContaining({ code: "migration-loses-value", path: "spec.ref.namespace" }),
    ]),
  });
  for (const phase of ["pre", "post"] as const)
    await w.ship(next, { steps: [{ drop: { path: "spec.ref.namespace" } }, ...steps], phase });
  expect((await w.get("a")).spec).toEqual({ refs: [{ name: "n" }] });
});

scenario("a step whose result fits no schema is an error with file and line", async (w) => {
  const { findings } = await w.ship(w.crd({ spec: renamed }), {
    steps: [{ move: { from: "spec.size", to: "spec.resorces.size" } }],
    exits: 2,
  });
  expect(findings[0]?.message).toMatch(/\.yaml:\d+: spec\.resorces\.size is in no version/);
});

scenario("a retyped path changes in pre, and status goes through /status", async (w) => {
  await w.ship(
    w.crd({ spec: object({ port: integer, on: text }), status: object({ features: listOf(text), note: text }) }),
  );
  await w.put("a", { port: 80, on: "yes" });
  await w.patch("a/status", { status: { features: ["x", "y"], note: "n" } }, { manager: "operator" });
  const next = w.crd({
    spec: object({ port: object({ number: integer }), on: { type: "boolean" }, note: text }),
    status: object({ features: listOf(object({ name: text })) }),
  });
  const steps = [
    { move: { from: "spec.port", to: "spec.port.number" } },
    { map: { path: "spec.on", values: { yes: true } } },
    { move: { from: "status.features[*]", to: "status.features[*].name" } },
    { move: { from: "status.note", to: "spec.note" } },
  ];
  const after = {
    spec: { port: { number: 80 }, on: true, note: "n" },
    status: { features: [{ name: "x" }, { name: "y" }] },
  };
  await w.ship(next, { steps, phase: "pre" });
  expect(await w.get("a")).toMatchObject(after);
  await w.ship(next, { steps, phase: "post" });
  const { spec, status } = await w.get("a");
  expect({ spec, status }).toEqual(after);
  expect((await w.put("a", { port: { number: 81 } }, { force: false })).spec).toEqual({
    port: { number: 81 },
    note: "n",
  });
});

scenario("releases can be skipped: a chain of moves takes each object from wherever it is", async (w) => {
  await w.ship(w.crd({ spec: object({ a: integer, b: integer }) }));
  await w.put("first", { a: 1 });
  await w.put("second", { b: 2 });
  const steps = [{ move: { from: "spec.a", to: "spec.b" } }, { move: { from: "spec.b", to: "spec.c" } }];
  for (const phase of ["pre", "post"] as const) await w.ship(w.crd({ spec: object({ c: integer }) }), { steps, phase });
  expect((await w.stored()).map(({ spec }) => spec)).toEqual([{ c: 1 }, { c: 2 }]);
});

scenario("an immutable field can be moved", async (w) => {
  const frozen = { "x-kubernetes-validations": [{ rule: "self == oldSelf" }] };
  await w.ship(w.crd({ spec: object({ size: integer }, frozen) }));
  await w.put("a", { size: 1 });
  await w.ship(w.crd({ spec: { ...renamed, ...frozen } }), { steps: rename });
  expect((await w.get("a")).spec).toEqual({ resources: { size: 1 } });
  await expect(w.patch("a", { spec: { colour: "red" } })).rejects.toThrow(/failed rule/);
});

scenario("__proto__ and constructor are fields like any other", async (w) => {
  const fields = (json: string) => JSON.parse(json);
  await w.ship(w.crd({ spec: object(fields('{"__proto__":{"type":"string"},"toString":{"type":"string"}}')) }));
  await w.put("a", fields('{"__proto__":"x","toString":"y"}'));
  await w.ship(w.crd({ spec: object({ constructor: text }) }), {
    steps: [{ move: { from: "spec.__proto__", to: "spec.constructor" } }],
  });
  expect(JSON.stringify((await w.get("a")).spec)).toBe('{"constructor":"x","toString":"y"}');
});

for (const upTo of ["pre", "post"] as const) {
  scenario(
    `a rollback after ${upTo} runs the migration backwards, keeps newer fields that are in use, and can be upgraded again`,
    async (w) => {
      const mode = (value: string) => ({ type: "string", enum: [value] });
      const old = w.crd({
        versions: ["v1beta1"],
        spec: object({ size: integer, mode: mode("Fast") }, { required: ["size"] }),
      });
      const next = w.crd({ spec: object({ ...renamed.properties, mode: mode("Performance") }) });
      const steps = [...rename, { map: { path: "spec.mode", values: { Fast: "Performance" } } }];
      await w.ship(old, { version: "1.0.0" });
      for (const name of ["a", "b"]) await w.put(name, { size: 1, mode: "Fast" }, { version: "v1beta1" });
      await w.ship(next, { steps, version: "2.0.0", phase: upTo === "pre" ? "pre" : undefined });
      await w.patch("a", { spec: { resources: { size: 2 }, colour: "red" } });

      await w.ship(old, { version: "1.0.0", phase: "pre" });
      expect((await w.get("a", "v1beta1")).spec).toMatchObject({ size: 2, resources: { size: 2 } });
      await w.patch("b", { spec: { size: 3 } }, { version: "v1beta1" });
      await w.ship(old, { version: "1.0.0", phase: "post" });
      expect(await w.storedIn()).toEqual(["v1beta1"]);
      expect((await w.get("a", "v1beta1")).spec).toEqual({ size: 2, mode: "Fast", colour: "red" });
      expect((await w.ship(old, { version: "1.0.0" })).writes).toEqual([]);

      await w.ship(next, { steps, version: "2.0.0" });
      expect((await w.stored()).map(({ spec }) => spec)).toEqual([
        { resources: { size: 2 }, mode: "Performance", colour: "red" },
        { resources: { size: 3 }, mode: "Performance" },
      ]);
    },
  );
}

scenario("a reverted commit is known for a rollback by its schema, with no version to go by", async (w) => {
  await w.ship(w.crd());
  await w.put("a", { size: 1 });
  await w.ship(w.crd({ spec: renamed }), { steps: rename });
  await w.ship(w.crd());
  expect((await w.get("a")).spec).toEqual({ size: 1 });
  expect((await w.ship(w.crd())).writes).toEqual([]);
});

scenario("a rollback's pre that can't reach the cluster fails, so that the old operator doesn't start", async (w) => {
  const outcome = await w.ship(w.crd(), { phase: "pre", flags: ["--rollback"], intercept: () => "drop", exits: 3 });
  expect(outcome.status).toBe("failed");
});
