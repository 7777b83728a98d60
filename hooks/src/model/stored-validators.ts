import { Ajv, type SchemaObject } from "ajv";
import { MIGRATION_MODES } from "./migration.js";

// What crdlift stores, as docs/reference/formats.md describes it. A later release may add keys, so unknown ones pass.
// The bundler compiles this file's validators ahead of time.

type Properties = Record<string, SchemaObject>;

const STRING = { type: "string" };
const list = (items: SchemaObject): SchemaObject => ({ type: "array", items });
const strings = (...names: string[]): Properties => Object.fromEntries(names.map((name) => [name, STRING]));

function object(required: Properties, optional: Properties = {}): SchemaObject {
  return { type: "object", required: Object.keys(required), properties: { ...required, ...optional } };
}

const OWNER = object(strings("namespace", "content"), strings("release", "scope", "chart", "appVersion", "crdVersion"));

const ACTIONS = {
  move: object(strings("from", "to"), strings("value", "back")),
  set: object(strings("path", "value")),
  refuse: object(strings("path", "message")),
  map: object({ path: STRING, values: object({}) }),
  default: object(strings("path")),
  drop: object(strings("path")),
};
const STEP = {
  ...object({}, { ...ACTIONS, when: STRING }),
  anyOf: Object.keys(ACTIONS).map((action) => ({ required: [action] })),
};
const STEPS = list({ $ref: "step" });

const PROGRESS = object(
  { steps: { type: "object", additionalProperties: STRING } },
  { post: object({ mode: { enum: MIGRATION_MODES }, versions: list(STRING) }), lists: list(STRING) },
);

const RECORD = object(
  {
    format: { const: 1 },
    owners: list(OWNER),
    stage: { enum: ["bridge", "kept", "final"] },
    labels: list(STRING),
    annotations: list(STRING),
    migrations: list(object({ name: STRING, steps: STEPS }, { allSteps: STEPS })),
  },
  {
    ...strings("spec", "storedAs", "reversedFor"),
    source: OWNER,
    input: object(strings("source", "metadata")),
    failing: list(STRING),
    progress: PROGRESS,
    storage: object(strings("version", "since"), strings("rewrittenTo")),
    kept: list({}),
  },
);

const KEPT = object({ for: list(STRING) }, strings("field", "version"));

const INVENTORY = object({
  format: { const: 1 },
  resources: list(object(strings("apiVersion", "kind", "plural", "name"))),
});

const BACKUP_INDEX = object({
  format: { const: 1 },
  // It becomes part of a file's name.
  id: { ...STRING, pattern: "^[a-z\\d-]+$" },
  ...strings("created", "reason"),
  parts: list(object(strings("sha256"))),
  crds: list(object(strings("name"))),
});

const options = { messages: false, meta: false, validateSchema: false, inlineRefs: false };

export const ajv = new Ajv({ ...options, code: { source: true, esm: true } }).addSchema(STEP, "step");
export const isRecord = ajv.compile({ $id: "isRecord", ...RECORD });
export const isKept = ajv.compile({ $id: "isKept", ...KEPT });
export const isInventory = ajv.compile({ $id: "isInventory", ...INVENTORY });
export const isBackupIndex = ajv.compile({ $id: "isBackupIndex", ...BACKUP_INDEX });
