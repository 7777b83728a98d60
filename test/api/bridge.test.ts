import { expect } from "@jest/globals";
import { gte } from "semver";
import { KUBERNETES } from "../../scripts/src/lab/tools.js";
import fc from "fast-check";
import { crdPath } from "../../hooks/src/cluster/paths.js";
import { formatPath } from "../../hooks/src/model/path.js";
import { makeRoom } from "../../hooks/src/schema/make-room.js";
import { mergeSchemas } from "../../hooks/src/schema/merge.js";
import { retain } from "../../hooks/src/schema/retain.js";
import { walk } from "../../hooks/src/schema/walk.js";
import { rootSchema } from "../support/arbitrary-schemas.js";
import { integer, listOf, object, text, useWidgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const rule = (...rules: string[]) => ({ "x-kubernetes-validations": rules.map((text) => ({ rule: text })) });
const keyedBy = (...keys: string[]) => ({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys });
const pairwise = rule("self.all(a, self.exists_one(b, a == b))");

/** Each is the old spec, what its operator writes, the new spec, and what its operator writes. */
const TRAPS = {
  "a new CEL rule that only the new bounds can pay for": [
    object({ names: listOf(text) }),
    { names: ["a", "a"] },
    object({ names: listOf({ type: "string", maxLength: 20 }, { maxItems: 10, ...pairwise }) }),
    { names: ["a"] },
  ],
  "a new field's CEL rule under a list that was unbounded": [
    object({ rows: listOf(object({ id: integer })) }),
    { rows: [{ id: 1 }] },
    object({
      rows: listOf(
        object({ id: integer, names: listOf({ type: "string", maxLength: 60 }, { maxItems: 50, ...pairwise }) }),
        { maxItems: 5 },
      ),
    }),
    { rows: [{ names: ["a"] }] },
  ],
  "a list whose key changes": [
    object({ ports: listOf(object({ name: text }, { required: ["name"] }), keyedBy("name")) }),
    { ports: [{ name: "a" }] },
    object({ ports: listOf(object({ port: integer }, { required: ["port"] }), keyedBy("port")) }),
    { ports: [{ port: 1 }, { port: 2 }] },
  ],
  "a shared CEL rule on a retyped field": [
    object({ size: text }, rule("size(self.size) > 0")),
    { size: "a" },
    object({ size: listOf(integer) }, rule("size(self.size) > 0")),
    { size: [1] },
  ],
  "an old CEL rule that a new default breaks": [
    object({ limits: object({ low: integer }, { default: { low: 1 }, ...rule("has(self.low)") }) }),
    { limits: { low: 2 } },
    object({ limits: object({ high: integer }, { default: { high: 1 }, ...rule("has(self.high)") }) }),
    { limits: { high: 2 } },
  ],
  "fields that become a map": [
    object({ labels: object({ team: text }) }),
    { labels: { team: "a" } },
    object({ labels: { type: "object", additionalProperties: text } }),
    { labels: { any: "b" } },
  ],
  "a new required field, a tighter bound and a new union": [
    object({ a: integer }),
    { a: 50 },
    object(
      { a: { type: "integer", maximum: 5 }, b: text, c: text },
      { required: ["b"], oneOf: [{ required: ["a"] }, { required: ["c"] }] },
    ),
    { b: "x", c: "y" },
  ],
};

for (const [name, [old, oldWrite, next, newWrite]] of Object.entries(TRAPS)) {
  scenario(`the bridge takes both operators' writes across ${name}`, async (w) => {
    await w.ship(w.crd({ spec: old }));
    await w.ship(w.crd({ spec: next }), { phase: "pre" });
    expect([(await w.put("old", oldWrite)).spec, (await w.put("new", newWrite)).spec]).toEqual([oldWrite, newWrite]);
    await w.remove("old");
    expect((await w.ship(w.crd({ spec: next }), { phase: "post" })).found("competing-writer")).toEqual([]);
    expect([await w.schema(), (await w.get("new")).spec]).toEqual([next, newWrite]);
  });
}

scenario("old subresources and short names stay until post", async (w) => {
  const old = w.crd({ status: object({}) });
  old.spec.names.shortNames = ["wd"];
  await w.ship(old);
  await w.ship(w.crd(), { phase: "pre" });
  expect((await w.live()).spec).toMatchObject({
    names: { shortNames: ["wd"] },
    versions: [{ subresources: { status: {} } }],
  });
  await w.ship(w.crd(), { phase: "post" });
  expect((await w.live()).spec.versions[0]).not.toHaveProperty("subresources");
});

const selecting = (crd, fields: Record<string, string[]>) => {
  for (const version of crd.spec.versions) {
    version.selectableFields = fields[version.name]?.map((name) => ({ jsonPath: `.spec.${name}` }));
  }
  return crd;
};
const withSpecIn = (crd, name: string, spec) => {
  crd.spec.versions.find((version) => version.name === name).schema.openAPIV3Schema.properties.spec = spec;
  return crd;
};
const LETTERS = [..."abcdefghij"];
const lettered = object(Object.fromEntries(LETTERS.map((name) => [name, text])));

/** Each gives the old CRD and the new. */
const SELECTIONS = {
  "a field that only the new version selects by": (w) => [
    w.crd({ spec: object({ a: text, b: text }) }),
    selecting(w.crd({ spec: object({ a: text }), versions: ["v2"] }), { v2: ["a"] }),
  ],
  "an unserved version with a schema of its own": (w) => {
    const crd = (spec) => selecting(w.crd({ spec, versions: ["v0", "v1"] }), { v0: ["a"], v1: ["a"] });
    const crds = [crd(object({ a: text, b: text })), crd(object({ a: text, c: text }))];
    for (const { spec } of crds) spec.versions[0].served = false;
    return crds;
  },
  "versions that differ in their schemas and in what they select by": (w) => {
    const crd = (spec) => selecting(withSpecIn(w.crd({ versions: ["v0", "v1"] }), "v1", spec), { v1: ["a"] });
    return [crd(object({ a: text, b: text })), crd(object({ a: text }))];
  },
  "a selectable field that is retyped": (w) => [
    selecting(w.crd({ spec: object({ a: text, b: text }) }), { v1: ["a", "b"] }),
    selecting(w.crd({ spec: object({ a: text, b: integer }) }), { v1: ["a", "b"] }),
  ],
  "more selectable fields on both sides than a version may have": (w) => [
    selecting(w.crd({ spec: lettered }), { v1: LETTERS.slice(2) }),
    selecting(w.crd({ spec: lettered }), { v1: LETTERS.slice(0, 8) }),
  ],
};

// An API server before 1.30 refuses a CRD that has selectableFields.
for (const [name, crds] of Object.entries(gte(KUBERNETES, "1.30.0") ? SELECTIONS : {})) {
  scenario(`an upgrade and its rollback go through with ${name}`, async (w) => {
    const [old, next] = crds(w);
    await w.ship(old, { version: "1" });
    await w.put("one", { a: "x" });
    await w.ship(next, { version: "2", phase: "pre" });
    expect((await w.ship(next, { version: "2", phase: "post" })).found("competing-writer")).toEqual([]);
    // Versions that stay served together share their fields.
    const fieldsOf = ({ schema }) => schema.openAPIV3Schema.properties.spec.properties;
    const shared = Object.assign({}, ...next.spec.versions.map(fieldsOf));
    expect((await w.live()).spec.versions.map(fieldsOf)).toEqual(next.spec.versions.map(() => shared));
    await w.ship(old, { version: "1" });
    expect((await w.ship(old, { version: "1" })).writes).toEqual([]);
    expect((await w.get("one")).spec).toEqual({ a: "x" });
  });
}

scenario("an object that already fails a rule only warns, though the bridge lacks that rule", async (w) => {
  const [loose, strict] = [object({ size: integer }), object({ size: { ...integer, maximum: 5 } })];
  await w.ship(w.crd({ spec: loose }));
  await w.put("big", { size: 9 });
  const allow = { flags: ["--allow=object-invalid"] };
  await w.ship(withSpecIn(w.crd({ spec: loose, versions: ["v0", "v1"] }), "v1", strict), allow);

  const next = w.crd({ spec: object({ ...strict.properties, name: { ...text, maxLength: 1 } }) });
  next.spec.versions[0].schema.openAPIV3Schema.required = ["spec"];
  for (const phase of ["pre", "post"] as const) {
    expect((await w.ship(next, { phase })).found("object-invalid")).toMatchObject([{ severity: "warning" }]);
  }
  expect([await w.lab.servedVersions(w.name), (await w.get("big")).spec]).toEqual([["v1"], { size: 9 }]);
});

scenario("a field stays in a version that lacks its parent, and a second run writes nothing", async (w) => {
  await w.ship(w.crd({ spec: object({ parent: object({ used: text, unused: text }) }) }));
  await w.put("one", { parent: { used: "x" } });
  const next = withSpecIn(w.crd({ versions: ["v0", "v1"] }), "v1", object({ parent: object({ added: text }) }));
  await w.ship(next, { phase: "pre" });
  await w.ship(next, { phase: "post" });
  const parents = (await w.live()).spec.versions.map(
    ({ schema }) => schema.openAPIV3Schema.properties.spec.properties.parent,
  );
  expect(parents).toEqual(Array(2).fill(object({ added: text, used: text })));
  expect((await w.ship(next)).writes).toEqual([]);
});

scenario("a field that stays does not lift its parent's limit on fields", async (w) => {
  const oneOf = (fields) => w.crd({ spec: object(fields, { maxProperties: 1 }) });
  await w.ship(oneOf({ a: text, b: text }));
  await w.put("one", { b: "x" });
  await w.ship(oneOf({ a: text }));
  expect((await w.put("another", { b: "y" })).spec).toEqual({ b: "y" });
  await expect(w.put("both", { a: "x", b: "y" })).rejects.toThrow("at most 1");
});

scenario(
  "the API server takes the bridge of any two schemas, with room for a move, and with any field retained",
  async (w) => {
    const refusal = (schema) => {
      const crd = w.crd();
      crd.spec.versions[0].schema.openAPIV3Schema = schema;
      return w.api.apply(crdPath(w.name), crd, { dryRun: "All" }).then(() => undefined, String);
    };
    let tried = 0;
    for (const [old, next, pick] of fc.sample(fc.tuple(rootSchema, rootSchema, fc.nat()), { seed: 7, numRuns: 250 })) {
      if ((await refusal(old)) ?? (await refusal(next))) continue;
      const paths = [];
      walk(old, (_, path) => path.length > 1 && paths.push(path));
      const path = paths[pick % paths.length];
      const bridge = mergeSchemas(old, next);
      const refusals = await Promise.all([bridge, makeRoom(bridge, path, true), retain(next, old, path)].map(refusal));
      expect(refusals.some(Boolean) && JSON.stringify({ refusals, path: formatPath(path), old, next })).toBe(false);
      tried++;
    }
    expect(tried).toBeGreaterThan(150);
  },
);
