import { expect } from "@jest/globals";
import { integer, object, text, useWidgets } from "../support/widgets.js";

const { scenario } = useWidgets();

scenario("a format that this server does not enforce yet stops nothing, and raises no doubt", async (w) => {
  await w.ship(w.crd({ spec: object({ size: integer, name: text }) }));
  await w.put("a", { size: 2 ** 31, name: "Not.Short" });
  const spec = object({ size: { ...integer, format: "int32" }, name: { ...text, format: "k8s-short-name" } });
  expect((await w.ship(w.crd({ spec }))).findings).toEqual([]);
  expect((await w.put("b", { size: 2 ** 31, name: "Not.Short" })).spec.name).toBe("Not.Short");
});
