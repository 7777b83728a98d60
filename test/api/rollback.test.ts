import { gunzipSync } from "node:zlib";
import { randomBytes } from "node:crypto";
import { expect } from "@jest/globals";
import { having, inPhases, move, specOf, typedUpdate } from "../support/moves.js";
import { waitFor } from "../support/lab.js";
import { admit } from "../support/webhook.js";
import { integer, listOf, object, text, useWidgets, type Widgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const steps = [move("a", "b")];
const BACK = { version: "1", flags: ["--rollback"] };
const dropping = { steps: [{ drop: { path: "spec.legacy" } }], version: "2" };

const open = (w: Widgets, name: string) =>
  w.crd({ spec: { ...object({ [name]: text }), "x-kubernetes-preserve-unknown-fields": true } });

async function installed(w: Widgets, crd: object, spec: object) {
  await w.ship(crd, { version: "1" });
  await w.put("w", spec);
  return crd;
}

const lossy = [
  { drop: { path: "spec.legacy" } },
  { set: { path: "spec.mode", value: "'managed'" } },
  move("a", "b", { value: "self.upperAscii()" }),
];
const OLD = { legacy: "precious", mode: "manual", a: "Mixed", note: "first" };

scenario("a rollback gives back what drop, set and a computed move took, and keeps an edit", async (w) => {
  const old = await installed(w, having(w, ...Object.keys(OLD)), OLD);
  await inPhases(w, having(w, "mode", "b", "note"), { steps: lossy, version: "2" });
  expect(await specOf(w)).toEqual({ mode: "managed", b: "MIXED", note: "first" });
  await w.patch("w", { spec: { note: "edited" } });
  expect((await inPhases(w, old, BACK)).findings).toEqual([]);
  expect([await specOf(w), await w.fields()]).toEqual([{ ...OLD, note: "edited" }, Object.keys(OLD).sort()]);

  expect(await w.run(["restore", "--yes"])).toMatchObject({ writes: [] });
  expect(await specOf(w)).toEqual({ ...OLD, note: "edited" });
});

scenario("a result that has been edited stays after a rollback, and its object is named", async (w) => {
  const old = await installed(w, having(w, ...Object.keys(OLD)), OLD);
  await inPhases(w, having(w, "mode", "b", "note"), { steps: lossy, version: "2" });
  await w.patch("w", { spec: { mode: "mine", b: "EDITED" } });
  const { found } = await inPhases(w, old, BACK);
  expect(found("migration-irreversible")).toMatchObject([{ object: `${w.namespace}/w`, path: "spec.a" }]);
  expect(await specOf(w)).toEqual({ legacy: "precious", mode: "mine", b: "EDITED", note: "first" });
});

scenario("an edited label stays where a rollback can't compute its source from it", async (w) => {
  const old = await installed(w, having(w, "a", "note"), { a: "Mixed" });
  await w.put("unedited", { a: "Mixed" });
  const toLabel = { move: { from: "spec.a", to: "metadata.labels.tier", value: "self.upperAscii()" } };
  await inPhases(w, having(w, "note"), { steps: [toLabel], version: "2" });
  await w.patch("w", { metadata: { labels: { tier: "EDITED" } } });
  await inPhases(w, old, BACK);
  const [edited, unedited] = [await w.get("w"), await w.get("unedited")];
  expect([edited.metadata.labels, unedited.metadata.labels, unedited.spec]).toEqual([
    { tier: "EDITED" },
    undefined,
    { a: "Mixed" },
  ]);
});

scenario("such an edit also stays in a field that the older schema keeps as unknown", async (w) => {
  const old = await installed(w, open(w, "a"), { a: "Mixed" });
  await w.put("unedited", { a: "Mixed" });
  await inPhases(w, open(w, "b"), { steps: [move("a", "b", { value: "self.upperAscii()" })], version: "2" });
  await w.patch("w", { spec: { b: "EDITED" } });
  await inPhases(w, old, BACK);
  expect([await specOf(w), await specOf(w, "unedited")]).toEqual([{ b: "EDITED" }, { a: "Mixed" }]);
});

scenario("beside unknown fields, an edit to a set's result outlasts a rollback and the next upgrade", async (w) => {
  const changes = { steps: [{ set: { path: "spec.b", value: "object.spec.a" } }, { drop: { path: "spec.a" } }] };
  const old = await installed(w, open(w, "a"), { a: "first", stray: "kept" });
  await inPhases(w, open(w, "b"), { ...changes, version: "2" });
  await w.ship(old, { ...BACK, phase: "pre" });
  await w.patch("w", { spec: { b: "edited" } });
  await inPhases(w, open(w, "b"), { ...changes, version: "2" });
  expect(await specOf(w)).toEqual({ b: "edited", stray: "kept" });
});

scenario("an object that a rollback had to leave gets its dropped value once it is mended", async (w) => {
  const changes = [...dropping.steps, move("a", "b", { value: "'v' + self", back: "self.split('v')[1]" })];
  const old = await installed(w, having(w, "a", "legacy"), { a: "1", legacy: "precious" });
  await w.put("other", { a: "1", legacy: "unwanted" });
  await inPhases(w, having(w, "b"), { steps: changes, version: "2" });
  await w.patch("w", { spec: { b: "no prefix" } });
  expect((await inPhases(w, old, BACK)).found("migration-failed")).toMatchObject([{ object: `${w.namespace}/w` }]);
  await w.patch("other", { spec: { legacy: null } });
  await w.patch("w", { spec: { b: "v2" } });
  await inPhases(w, old, { version: "1" });
  expect([await specOf(w), await specOf(w, "other")]).toEqual([{ a: "2", legacy: "precious" }, { a: "1" }]);
});

scenario("an object that a rollback could not write gets its dropped value from the next run", async (w) => {
  const old = await installed(w, having(w, "a", "legacy"), { a: "x", legacy: "precious" });
  await inPhases(w, having(w, "b"), { steps: [...dropping.steps, ...steps], version: "2" });
  const webhook = await admit(w, { deny: () => "the broken operator's webhook" });
  const { found } = await inPhases(w, old, BACK);
  expect(found("migration-unfinished")).toMatchObject([{ remedy: expect.not.stringContaining("crdlift migrate") }]);
  await webhook.remove();
  await waitFor("the webhook to go", () => w.patch("w", { metadata: { labels: { a: "b" } } }).catch(() => undefined));
  await inPhases(w, old, { version: "1" });
  expect(await specOf(w)).toEqual({ a: "x", legacy: "precious" });
});

scenario("a step that was appended to an earlier release's file is reversed", async (w) => {
  await installed(w, having(w, "a", "c"), { a: "x", c: "y" });
  await inPhases(w, having(w, "b", "c"), { steps, version: "2" });
  await inPhases(w, having(w, "b", "d"), { steps: [...steps, move("c", "d")], version: "3" });
  await inPhases(w, having(w, "b", "c"), { steps, ...BACK, version: "2" });
  expect(await specOf(w)).toEqual({ b: "x", c: "y" });
});

scenario("a map that never ran is not reversed", async (w) => {
  const old = await installed(w, having(w, "mode"), { mode: "Performance" });
  await w.put("fast", { mode: "Fast" });
  const mapping = [{ map: { path: "spec.mode", values: { Fast: "Performance" } } }];
  await w.ship(having(w, "mode", "more"), { steps: mapping, version: "2", phase: "pre" });
  await inPhases(w, old, BACK);
  expect([await specOf(w), await specOf(w, "fast")]).toEqual([{ mode: "Performance" }, { mode: "Fast" }]);
});

scenario("a map that ran is reversed only where it changed a value", async (w) => {
  const old = await installed(w, having(w, "mode"), { mode: "Performance" });
  await w.put("fast", { mode: "Fast" });
  await inPhases(w, having(w, "mode"), {
    steps: [{ map: { path: "spec.mode", values: { Fast: "Performance" } } }],
    version: "2",
  });
  await inPhases(w, old, BACK);
  expect([await specOf(w), await specOf(w, "fast")]).toEqual([{ mode: "Performance" }, { mode: "Fast" }]);
});

scenario("an object gains no second shape from a move whose target the old release has too", async (w) => {
  const acls = (fields: object) =>
    w.crd({ spec: object({ acls: listOf(object({ ...fields, operations: listOf(text) })) }) });
  const old = await installed(w, acls({ operation: text }), { acls: [{ operations: ["Read"] }] });
  await inPhases(w, acls({}), {
    steps: [move("acls[*].operation", "acls[*].operations", { value: "[self]", back: "self[0]" })],
    version: "2",
  });
  for (const phase of ["pre", "post"] as const) {
    await w.ship(old, { ...BACK, phase });
    expect(await specOf(w)).toEqual({ acls: [{ operations: ["Read"] }] });
  }
});

for (const [has, fields] of [
  ["both fields", { valuesFiles: listOf(text) }],
  ["only the source", {}],
] as const) {
  scenario(
    `a step that adds to its target adds once, there and back and there, where the old release has ${has}`,
    async (w) => {
      const old = await installed(w, w.crd({ spec: object({ valuesFile: text, ...fields }) }), { valuesFile: "a" });
      const value = "[self] + parent.?valuesFiles.orValue([])";
      const there = { steps: [move("valuesFile", "valuesFiles", { value, back: "self[0]" })], version: "2" };
      const next = w.crd({ spec: object({ valuesFiles: listOf(text) }) });
      await inPhases(w, next, there);
      await inPhases(w, old, BACK);
      await inPhases(w, next, there);
      expect(await specOf(w)).toEqual({ valuesFiles: ["a"] });
    },
  );
}

scenario("an object that is made after a rollback gets the old default", async (w) => {
  const mode = (value: string, ...more: string[]) =>
    w.crd({ spec: object({ mode: { ...text, default: value, enum: [value, ...more] } }) });
  const old = await installed(w, mode("Legacy"), {});
  await inPhases(w, mode("Modern", "Legacy"), { version: "2" });
  await inPhases(w, old, BACK);
  expect((await w.put("new", {})).spec).toEqual({ mode: "Legacy" });
});

scenario("a value that can't be copied back outlasts the old operator's typed update", async (w) => {
  const old = await installed(w, having(w, "a"), { a: "x" });
  await inPhases(w, having(w, "b"), { steps, version: "2" });
  const webhook = await admit(w, { deny: () => "the broken operator's webhook" });
  await w.ship(old, { ...BACK, phase: "pre" });
  await webhook.remove();
  await waitFor("the fence", () =>
    typedUpdate(w, ["a"]).then(
      () => "accepted",
      ({ message }) => /would be lost/.exec(message)?.[0],
    ),
  );
  await w.ship(old, { ...BACK, phase: "post" });
  expect(await specOf(w)).toEqual({ a: "x" });
});

scenario("a rollback that can't copy back a value which no fence can hold fails", async (w) => {
  const untyped = (name: string) =>
    w.crd({ spec: object({ [name]: { "x-kubernetes-preserve-unknown-fields": true } }) });
  const old = await installed(w, untyped("a"), { a: { inside: "x" } });
  await inPhases(w, untyped("b"), { steps: [move("a.inside", "b.inside")], version: "2" });
  await admit(w, { deny: () => "the broken operator's webhook" });
  const { found } = await w.ship(old, { ...BACK, phase: "pre", exits: 1 });
  expect(found("migration-unfinished")).toMatchObject([{ severity: "error" }]);
  expect(await specOf(w)).toEqual({ b: { inside: "x" } });
});

scenario("a rollback succeeds under a policy that forbids the older CRD", async (w) => {
  const at = (version: string, ...names: string[]) => ({
    ...having(w, ...names),
    metadata: { name: w.name, annotations: { "gateway.networking.k8s.io/bundle-version": version } },
  });
  const old = await installed(w, at("v1.4.1", "a", "gone"), { a: "x" });
  await inPhases(w, at("v1.5.1", "a", "b"), { version: "2" });
  const deny = ({ metadata }) => metadata.annotations["gateway.networking.k8s.io/bundle-version"] < "v1.5" && "too old";
  await admit(w, { ofCrds: true, deny });
  await inPhases(w, old, BACK);
  expect(await w.fields()).toEqual(["a", "b", "gone"]);
});

scenario("a wrap and then a move go there and back with no conflict", async (w) => {
  const old = await installed(w, having(w, "a"), { a: "x" });
  const migrations = [[move("a", "a.value")], [move("a.value", "b")]];
  await inPhases(w, w.crd({ spec: object({ a: object({ value: text }) }) }), {
    migrations: [migrations[0]],
    version: "2",
  });
  await inPhases(w, having(w, "b"), { migrations, version: "3" });
  expect(await specOf(w)).toEqual({ b: "x" });
  for (const phase of ["pre", "post"] as const) expect((await w.ship(old, { ...BACK, phase })).findings).toEqual([]);
  expect(await specOf(w)).toEqual({ a: "x" });
  await inPhases(w, having(w, "b"), { migrations, version: "3" });
  expect(await specOf(w)).toEqual({ b: "x" });
});

scenario("an edit that is made during a restore stays", async (w) => {
  await installed(w, having(w, "legacy", "note"), { legacy: "precious", note: "first" });
  await inPhases(w, having(w, "note"), dropping);
  let isEdited = false;
  const intercept = async ({ isWrite, url }) => {
    if (isEdited || !isWrite || !url.includes("/widgets/w")) return;
    isEdited = true;
    await w.patch("w", { spec: { note: "edited" } });
  };
  await w.run(["restore", "--yes"], 0, { intercept });
  expect([isEdited, await specOf(w)]).toEqual([true, { legacy: "precious", note: "edited" }]);
});

scenario("the only copy of a dropped value outlasts six more backups", async (w) => {
  const sized = (maximum: number) => w.crd({ spec: object({ size: { ...integer, maximum } }) });
  const old = await installed(w, w.crd({ spec: object({ size: integer, legacy: text }) }), {
    size: 1,
    legacy: "precious",
  });
  for (let release = 2; release < 9; release++)
    await w.ship(sized(20 - release), { ...dropping, version: `${release}` });
  await inPhases(w, old, BACK);
  expect(await specOf(w)).toEqual({ size: 1, legacy: "precious" });
});

scenario("the only copy of a dropped value outlasts three upgrades and rollbacks", async (w) => {
  const old = await installed(w, having(w, "legacy", "a"), { legacy: "precious", a: "x" });
  await w.ship(having(w, "a"), dropping);
  for (let round = 0; round < 3; round++) {
    await w.ship(having(w, "b"), { migrations: [dropping.steps, steps], version: "3" });
    await w.ship(having(w, "a"), { ...dropping, flags: BACK.flags });
  }
  await w.ship(old, BACK);
  expect(await specOf(w)).toEqual({ legacy: "precious", a: "x" });
});

scenario("a backup that fails midway leaves no part behind", async (w) => {
  await w.ship(having(w, "legacy"));
  await w.putMany(3, () => ({ legacy: randomBytes(600_000).toString("base64") }));
  for (let run = 0; run < 3; run++) {
    let parts = 0;
    const intercept = ({ isWrite, method, url }) =>
      isWrite && method !== "DELETE" && url.includes("/secrets") && ++parts > 1 ? { status: 403 } : undefined;
    const { code, found } = await w.ship(having(w, "a"), { ...dropping, intercept, exits: null });
    expect([code !== 0, found("backup-failed").length, await w.secrets()]).toEqual([true, 1, []]);
  }
});

scenario("a backup has only the fields that are at risk", async (w) => {
  await installed(w, having(w, "a", "password"), { a: "moved-value", password: "hunter2" });
  await inPhases(w, having(w, "b", "password"), { steps, version: "2" });
  const parts = (await w.secrets()).flatMap(({ data }) =>
    data.part ? gunzipSync(Buffer.from(data.part, "base64")) : [],
  );
  expect(parts.join()).toContain("moved-value");
  expect(parts.join()).not.toContain("hunter2");
});

scenario("an upgrade that never finished, and was rolled back, is over", async (w) => {
  const old = await installed(w, having(w, "a"), { a: "x" });
  await w.ship(having(w, "b"), { steps, version: "2", phase: "pre" });
  await inPhases(w, old, BACK);
  const { spec, metadata, crdliftBridge } = await w.get("w");
  expect([spec, metadata.annotations, crdliftBridge]).toEqual([{ a: "x" }, undefined, undefined]);
  expect([(await w.run(["status"])).findings, (await w.live()).metadata.labels]).toEqual([[], undefined]);
});

scenario("a rollback across a name that came back and went again is refused, and works in two steps", async (w) => {
  const moves = [move("a", "b"), move("b", "a"), move("a", "c")];
  const release = (n: number, flags: string[] = []) =>
    [having(w, "abac"[n]), { steps: moves.slice(0, n), version: `${n + 1}`, flags }] as const;
  await installed(w, having(w, "a"), { a: "x" });
  for (const n of [1, 2, 3]) await inPhases(w, ...release(n));
  expect(await w.ship(having(w, "a"), { ...BACK, phase: "pre", exits: 1 })).toMatchObject({
    writes: [],
    findings: [{ code: "migration-ambiguous", path: "spec.a" }],
  });
  await inPhases(w, ...release(1, BACK.flags));
  await inPhases(w, having(w, "a"), BACK);
  expect(await specOf(w)).toEqual({ a: "x" });
});
