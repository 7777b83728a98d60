import type { Shape } from "./shape.js";

const STRINGS: Shape = { list: "string" };
const ANY_MAP: Shape = { struct: {} };

function each(shape: Shape, names: string): Record<string, Shape> {
  return Object.fromEntries(names.split(" ").map((name) => [name, shape]));
}

const schema = (): Shape => SCHEMA;

const SCHEMA: Shape = {
  struct: {
    ...each("string", "type description title format pattern x-kubernetes-list-type x-kubernetes-map-type"),
    ...each("number", "minimum maximum multipleOf minLength maxLength minItems maxItems minProperties maxProperties"),
    ...each("boolean", "nullable exclusiveMinimum exclusiveMaximum uniqueItems"),
    ...each(
      "boolean",
      "x-kubernetes-preserve-unknown-fields x-kubernetes-embedded-resource x-kubernetes-int-or-string",
    ),
    ...each(STRINGS, "required x-kubernetes-list-map-keys"),
    ...each({ list: schema }, "allOf anyOf oneOf"),
    ...each(schema, "items not"),
    enum: { list: "any" },
    externalDocs: ANY_MAP,
    properties: { map: schema },
    additionalProperties: (value) => (typeof value === "boolean" ? "boolean" : SCHEMA),
    "x-kubernetes-validations": {
      list: {
        struct: { ...each("string", "rule message messageExpression reason fieldPath"), optionalOldSelf: "boolean" },
        required: ["rule"],
      },
    },
  },
};

const VERSION: Shape = {
  struct: {
    ...each("string", "name deprecationWarning"),
    ...each("boolean", "served storage deprecated"),
    schema: { struct: { openAPIV3Schema: SCHEMA } },
    subresources: { struct: each(ANY_MAP, "status scale") },
    additionalPrinterColumns: { list: ANY_MAP },
    selectableFields: { list: { struct: { jsonPath: "string" }, required: ["jsonPath"] } },
  },
  required: ["name"],
};

const CLIENT_CONFIG: Shape = {
  struct: {
    ...each("string", "url caBundle"),
    service: { struct: { ...each("string", "namespace name path"), port: "number" } },
  },
};

export const METADATA: Shape = {
  struct: { ...each("string", "name namespace"), ...each({ map: "string" }, "labels annotations") },
  required: ["name"],
};

/** As much of a CRD's shape as the rest of the program relies on. */
export const CRD: Shape = {
  struct: {
    metadata: METADATA,
    spec: {
      struct: {
        ...each("string", "group scope"),
        names: {
          struct: { ...each("string", "plural kind singular listKind"), ...each(STRINGS, "shortNames categories") },
          required: ["plural", "kind"],
        },
        versions: { list: VERSION },
        conversion: {
          struct: {
            strategy: "string",
            webhook: { struct: { conversionReviewVersions: STRINGS, clientConfig: CLIENT_CONFIG } },
          },
        },
        preserveUnknownFields: "boolean",
      },
      required: ["group", "names", "scope", "versions"],
    },
  },
  required: ["metadata", "spec"],
};
