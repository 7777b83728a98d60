import { describe, expect, test } from "@jest/globals";
import { Converter } from "../../../hooks/src/convert/object.js";
import { API_CHANGES, crdFor, loaded, schemaFor } from "../../support/api-changes.js";
import { passesFor, withoutNotes } from "../../support/passes.js";

const widget = (version: string, content: object) => ({
  apiVersion: `example.com/${version}`,
  kind: "Widget",
  ...content,
  metadata: { name: "w", ...content.metadata },
});

describe.each(API_CHANGES)("$name", ({ steps, objects }) => {
  const [befores, afters] = [objects.map(({ before }) => before), objects.map(({ after }) => after)];
  const migrations = [loaded({ steps })];

  test.each(objects)("object %# converts, and a second time changes nothing", ({ before, after }) => {
    const converter = new Converter({ crds: [{ crd: crdFor(afters) }], migrations });
    for (const manifest of [widget("v1", before), widget("v2", after)]) {
      const converted = converter.convert(manifest);
      expect(converted.findings).toEqual([]);
      expect(converted.after).toEqual(widget("v2", after));
    }
  });

  test.each(objects)("object %# ends the same after two copies", ({ before, after }) => {
    const { pre, post } = passesFor(steps, schemaFor(befores), schemaFor(afters));
    const copied = pre(widget("v2", before));
    expect(pre(copied)).toEqual(copied);
    expect(withoutNotes(post(copied))).toEqual(widget("v2", after));
    expect(withoutNotes(post(post(copied)))).toEqual(widget("v2", after));
  });
});

test("Traefik's manifests move to the new group", () => {
  const crd = crdFor([{ spec: { port: 80 } }], { group: "traefik.io", kind: "Middleware", version: "v1alpha1" });
  const migration = { ...loaded({ renamedFrom: { group: "traefik.containo.us" } }), crd: crd.metadata.name };
  const manifest = {
    apiVersion: "traefik.containo.us/v1alpha1",
    kind: "Middleware",
    metadata: { name: "m" },
    spec: { port: 80 },
  };
  const { after } = new Converter({ crds: [{ crd }], migrations: [migration] }).convert(manifest);
  expect(after).toEqual({ ...manifest, apiVersion: "traefik.io/v1alpha1" });
});
