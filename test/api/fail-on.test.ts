import { expect } from "@jest/globals";
import { integer, object, text, useWidgets } from "../support/widgets.js";

const { scenario } = useWidgets();

scenario("--fail-on refuses an upgrade before its first write, but not for what --allow accepts", async (w) => {
  await w.ship(w.crd({ spec: object({ size: integer, colour: text }) }));
  await w.put("one", { size: 500, colour: "red" });
  const bounded = { size: { ...integer, maximum: 100 } };
  const allow = "--allow=object-invalid";
  for (const failOn of ["warning", "field-in-use"]) {
    for (const phase of [undefined, "pre"] as const) {
      const flags = [allow, `--fail-on=${failOn}`];
      const { found, writes } = await w.ship(w.crd({ spec: object(bounded) }), { flags, phase, exits: 1 });
      expect(found("field-in-use")).toMatchObject([{ severity: "error" }]);
      expect(writes.filter(({ path }) => !path.endsWith("/events"))).toEqual([]);
    }
  }
  await w.ship(w.crd({ spec: object({ ...bounded, colour: text }) }), { flags: [allow, "--fail-on=warning"] });
  expect((await w.schema()).properties.size.maximum).toBe(100);
});

scenario("a rollback ignores --fail-on, and a misspelt code is bad input", async (w) => {
  await w.ship(w.crd({ spec: object({ size: integer }) }), { version: "1.0.0" });
  await w.ship(w.crd({ spec: object({ size: integer, colour: text }) }), { version: "2.0.0" });
  const flags = ["--fail-on=warning"];
  await w.ship(w.crd(), { version: "1.0.0", release: "other", flags, exits: 1 });
  await w.ship(w.crd(), { version: "1.0.0", release: "other", flags: [...flags, "--rollback"] });
  await w.ship(w.crd(), { flags: ["--fail-on=feild-in-use"], exits: 2 });
});
