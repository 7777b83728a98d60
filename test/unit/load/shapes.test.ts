import { expect, test } from "@jest/globals";
import { crdsOf, crdText, loadBeside, loadCrdFiles } from "./samples.js";

const specSchemaOf = async (spec: string) =>
  crdsOf(await loadCrdFiles({ "a.yaml": crdText(spec) }))[0].spec.versions[0].schema.openAPIV3Schema.properties.spec;
const withLabels = (labels: string) => crdText().replace("metadata:", `metadata:\n  labels: ${labels}`);

test("a null field is absent and a null in a map is its zero value, as to the API server", async () => {
  const spec = "{type: object, required: null, default: {a: null}, properties: {a: null, properties: {type: null}}}";
  expect(await specSchemaOf(spec)).toEqual({
    type: "object",
    default: { a: null },
    properties: { a: {}, properties: {} },
  });
  expect(crdsOf(await loadCrdFiles({ "a.yaml": withLabels("{a: null}") }))[0].metadata.labels).toEqual({ a: "" });
});

test("a bound above 2^53, a boolean additionalProperties and an unknown keyword are taken", async () => {
  expect(await specSchemaOf("{maximum: 9223372036854775807, additionalProperties: true, x-later: [1]}")).toEqual({
    maximum: 2n ** 63n - 1n,
    additionalProperties: true,
    "x-later": [1],
  });
});

test.each([
  [crdText("{maximum: many}"), /a.yaml:21: .*spec.maximum must be a number, not "many"$/],
  [crdText("{items: {pattern: 5}}"), /spec.items.pattern must be a string, not 5; quote it$/],
  [crdText("{required: a}"), /spec.required must be a list, not "a"$/],
  [crdText("{additionalProperties: [a]}"), /spec.additionalProperties must be a map, not \["a"\]$/],
  [crdText("{x-kubernetes-validations: [{message: a}]}"), /x-kubernetes-validations\[0\].rule is missing$/],
  [withLabels("{a.io/b: true}"), /a.yaml:4: metadata.labels\["a.io\/b"\] must be a string, not true; quote it$/],
  [crdText().replace("Kwidgets", '""'), /a.yaml:9: spec.names.kind is empty$/],
  [crdText().replace("scope: Namespaced", "scope:"), /spec.scope is missing$/],
])("a value of the wrong shape is named by its path (%#)", async (text, message) => {
  await expect(loadCrdFiles({ "a.yaml": text })).rejects.toThrow(message);
});

test("a carried resource needs a name", async () => {
  const loading = loadBeside("resources", "apiVersion: example.com/v1\nkind: Widget\nmetadata: {}\n");
  await expect(loading).rejects.toThrow(/a.yaml:3: metadata.name is missing$/);
});
