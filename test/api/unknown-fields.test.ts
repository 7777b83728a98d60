import { expect } from "@jest/globals";
import { inPhases, move, specOf, typedUpdate } from "../support/moves.js";
import { object, text, useWidgets, type Widgets } from "../support/widgets.js";

const { scenario } = useWidgets();
const OPEN = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
const FENCED = /crdlift: spec\.\w+ would be lost/;

/** No release of such a CRD differs from the last, but for its migrations. */
function withSchema(w: Widgets, openAPIV3Schema: object) {
  const crd = w.crd();
  crd.spec.versions[0].schema = { openAPIV3Schema };
  return crd;
}

for (const [where, schema] of Object.entries({
  anywhere: OPEN,
  "in spec": object({ spec: OPEN }),
  "beside declared ones": object({ spec: object({ note: text }, OPEN) }),
})) {
  for (const [first, second] of ["ab", "ba"]) {
    scenario(
      `with unknown fields ${where}, an edit to ${first} outlasts an update that knows only ${second}`,
      async (w) => {
        const [crd, shipment] = [withSchema(w, schema), { steps: [move("a", "b")], version: "2" }];
        await w.ship(crd, { version: "1" });
        await w.put("w", { a: "first" });
        await w.ship(crd, { ...shipment, phase: "pre" });
        await w.patch("w", { spec: { [first]: { any: "type" } } });
        await expect(typedUpdate(w, [second])).rejects.toThrow(FENCED);
        await w.ship(crd, { ...shipment, phase: "pre" });
        await typedUpdate(w, ["b"]);
        await w.ship(crd, { ...shipment, phase: "post" });

        const { apiVersion, kind, metadata } = await w.get("w");
        expect(await w.get("w")).toEqual({ apiVersion, kind, metadata, spec: { b: { any: "type" } } });
        expect((await w.live()).spec.versions[0].schema.openAPIV3Schema).toEqual(schema);
        expect((await w.ship(crd, shipment)).writes).toEqual([]);
      },
    );
  }
}

scenario("a move into an unknown object lets either operator update, and takes a parent of any type", async (w) => {
  const [crd, shipment] = [w.crd({ spec: OPEN }), { steps: [move("secret", "tls.secret")], version: "2" }];
  await w.ship(crd, { version: "1" });
  for (const name of ["old", "new"]) await w.put(name, { secret: name });
  await w.ship(crd, { ...shipment, phase: "pre" });
  await w.put("flag", { tls: true });
  await typedUpdate(w, ["secret"], {}, "old");
  await typedUpdate(w, ["tls"], {}, "new");
  await w.ship(crd, { ...shipment, phase: "post" });
  for (const name of ["old", "new"]) expect(await specOf(w, name)).toEqual({ tls: { secret: name } });
  expect(await specOf(w, "flag")).toEqual({ tls: true });
});

for (const [kind, spec] of Object.entries({
  "an unknown": OPEN,
  "an int-or-string": object({ wait: { "x-kubernetes-int-or-string": true } }),
})) {
  scenario(`${kind} field is computed in place, and that needs a condition`, async (w) => {
    const [crd, step] = [
      w.crd({ spec }),
      move("wait", "wait", { value: "string(self) + 's'", back: "int(self.replace('s', ''))" }),
    ];
    await w.ship(crd, { version: "1" });
    await w.put("w", { wait: 5 });
    expect(await w.ship(crd, { steps: [step], version: "2", phase: "pre", exits: 1 })).toMatchObject({
      writes: [],
      findings: [{ code: "migration-unstable" }],
    });
    await inPhases(w, crd, { steps: [{ ...step, when: "type(self) == int" }], version: "2" });
    expect(await specOf(w)).toEqual({ wait: "5s" });
  });
}

for (const [kind, map] of Object.entries({
  "a map": { type: "object", additionalProperties: text },
  "an untyped object": OPEN,
})) {
  scenario(`a key that is set in ${kind} outlasts an update that sets another at its new path`, async (w) => {
    const [crd, shipment] = [w.crd({ spec: object({ b: map }) }), { steps: [move("a", "b")], version: "2" }];
    await w.ship(w.crd({ spec: object({ a: map }) }), { version: "1" });
    await w.put("w", { a: { first: "1" } });
    await w.ship(crd, { ...shipment, phase: "pre" });
    await w.patch("w", { spec: { a: { second: "2" } } });
    await expect(typedUpdate(w, [], { b: { first: "1", third: "3" } })).rejects.toThrow(FENCED);
    await w.put("renamed", { a: { first: "1" } });
    await typedUpdate(w, [], { b: { first: "1" } }, "renamed");
    await w.ship(crd, { ...shipment, phase: "post" });
    expect(await specOf(w)).toEqual({ b: { first: "1", second: "2" } });
    expect(await specOf(w, "renamed")).toEqual({ b: { first: "1" } });
  });
}
