import { _, Ajv, stringify, type SchemaObject } from "ajv";
import type { Crd } from "../model/crd.js";
import { each, list, STRING } from "../model/json-schema.js";
import type { KubeObject } from "../model/kube.js";

// As much of an object's shape as the rest of the program relies on. Other fields are let through, for the API server
// to judge. The bundler compiles this file's validators ahead of time.

const BOOLEAN = { type: "boolean" };
const NUMBER = { isNumber: true };
const SCHEMA = { $ref: "openAPIV3Schema" };

/** Go decodes a null in a map as the zero value. */
const map = (values: SchemaObject, zero: unknown): SchemaObject => {
  return { type: "object", nullsBecome: zero, additionalProperties: values };
};

/** To the API server, a field that is null is absent, and so is a name that is empty. */
function struct(properties: Record<string, SchemaObject> = {}, required: string[] = []): SchemaObject {
  const names = required.filter((key) => properties[key] === STRING).join(" ");
  const filled = names && each({ ...STRING, minLength: 1 }, names);
  return { type: "object", nullsBecome: null, required, properties: { ...properties, ...filled } };
}

const OPENAPI_SCHEMA = struct({
  ...each(STRING, "type description title format pattern x-kubernetes-list-type x-kubernetes-map-type"),
  ...each(NUMBER, "minimum maximum multipleOf minLength maxLength minItems maxItems minProperties maxProperties"),
  ...each(BOOLEAN, "nullable exclusiveMinimum exclusiveMaximum uniqueItems"),
  ...each(BOOLEAN, "x-kubernetes-preserve-unknown-fields x-kubernetes-embedded-resource x-kubernetes-int-or-string"),
  ...each(list(STRING), "required x-kubernetes-list-map-keys"),
  ...each(list(SCHEMA), "allOf anyOf oneOf"),
  ...each(SCHEMA, "items not"),
  enum: list(),
  externalDocs: struct(),
  properties: map(SCHEMA, {}),
  additionalProperties: { if: BOOLEAN, else: SCHEMA },
  "x-kubernetes-validations": list(
    struct({ ...each(STRING, "rule message messageExpression reason fieldPath"), optionalOldSelf: BOOLEAN }, ["rule"]),
  ),
});

const VERSION = struct(
  {
    ...each(STRING, "name deprecationWarning"),
    ...each(BOOLEAN, "served storage deprecated"),
    schema: struct({ openAPIV3Schema: SCHEMA }),
    subresources: struct(each(struct(), "status scale")),
    additionalPrinterColumns: list(struct()),
    selectableFields: list(struct({ jsonPath: STRING }, ["jsonPath"])),
  },
  ["name"],
);

const CLIENT_CONFIG = struct({
  ...each(STRING, "url caBundle"),
  service: struct({ ...each(STRING, "namespace name path"), port: NUMBER }),
});

const NAMES = struct(
  { ...each(STRING, "plural kind singular listKind"), ...each(list(STRING), "shortNames categories") },
  ["plural", "kind"],
);

const CRD_SPEC = struct(
  {
    ...each(STRING, "group scope"),
    names: NAMES,
    versions: list(VERSION),
    conversion: struct({
      strategy: STRING,
      webhook: struct({ conversionReviewVersions: list(STRING), clientConfig: CLIENT_CONFIG }),
    }),
    preserveUnknownFields: BOOLEAN,
  },
  ["group", "names", "scope", "versions"],
);

const METADATA = struct({ ...each(STRING, "name namespace"), ...each(map(STRING, ""), "labels annotations") }, [
  "name",
]);

const CRD = struct({ metadata: METADATA, spec: CRD_SPEC }, ["metadata", "spec"]);
const RESOURCE = struct({ apiVersion: STRING, kind: STRING, metadata: METADATA }, ["apiVersion", "kind", "metadata"]);

export const ajv = new Ajv({ verbose: true, meta: false, validateSchema: false, code: { source: true, esm: true } })
  // Unlike `type: number`, it takes a bigint.
  .addKeyword({
    keyword: "isNumber",
    code: (context) => context.fail(_`typeof ${context.data} !== "number" && typeof ${context.data} !== "bigint"`),
  })
  // Replaces the null members of an object in place or, if its own value is null, removes them.
  .addKeyword({
    keyword: "nullsBecome",
    type: "object",
    before: "required",
    code({ gen, data, schema }) {
      gen.forIn("key", data, (key) => {
        const member = _`${data}[${key}]`;
        gen.if(_`${member} === null`, schema === null ? _`delete ${member}` : _`${member} = ${stringify(schema)}`);
      });
    },
  })
  .addSchema(OPENAPI_SCHEMA, SCHEMA.$ref);

export const validateCrd = ajv.compile<Crd>({ $id: "validateCrd", ...CRD });
export const validateResource = ajv.compile<KubeObject>({ $id: "validateResource", ...RESOURCE });
