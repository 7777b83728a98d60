import { Ajv, type SchemaObject } from "ajv";
import { each, list, STRING } from "./json-schema.js";
import { MIGRATION_MODES } from "./migration.js";

// What crdlift stores, as docs/reference/formats.md describes it. A later release may add keys, so unknown ones pass.
// The bundler compiles this file's validators ahead of time.

type Properties = Record<string, SchemaObject>;

function object(required: Properties, optional: Properties = {}): SchemaObject {
  return { type: "object", required: Object.keys(required), properties: { ...required, ...optional } };
}

const OWNER = object(each(STRING, "namespace content"), each(STRING, "release scope chart appVersion crdVersion"));

const ACTIONS = {
  move: object(each(STRING, "from to"), each(STRING, "value back")),
  set: object(each(STRING, "path value")),
  refuse: object(each(STRING, "path message")),
  map: object({ path: STRING, values: object({}) }),
  default: object(each(STRING, "path")),
  drop: object(each(STRING, "path")),
};
const STEP = {
  ...object({}, { ...ACTIONS, when: STRING }),
  anyOf: Object.keys(ACTIONS).map((action) => ({ required: [action] })),
};
const STEPS = list({ $ref: "step" });

const PROGRESS = object(
  { steps: { type: "object", additionalProperties: STRING } },
  {
    post: object({ mode: { enum: MIGRATION_MODES }, versions: list(STRING) }),
    ...each(list(STRING), "lists notes shared unrestored dormant"),
  },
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
    ...each(STRING, "spec storedAs reversedFor since"),
    source: OWNER,
    input: object(each(STRING, "source metadata")),
    failing: list(STRING),
    progress: PROGRESS,
    storage: object(each(STRING, "version since"), each(STRING, "rewrittenTo")),
    trial: object({ conversion: object(each(STRING, "strategy")), served: list(STRING) }),
    kept: list(),
  },
);

const KEPT = object({ for: list(STRING) }, each(STRING, "field version"));

const INVENTORY = object({
  format: { const: 1 },
  resources: list(object(each(STRING, "apiVersion kind plural name"))),
});

const BACKUP_INDEX = object({
  format: { enum: [1, 2] },
  // It becomes part of a file's name.
  id: { ...STRING, pattern: "^[a-z\\d-]+$" },
  ...each(STRING, "created reason"),
  parts: list(object(each(STRING, "sha256"))),
  crds: list(object(each(STRING, "name"))),
});

const options = { messages: false, meta: false, validateSchema: false, inlineRefs: false };

export const ajv = new Ajv({ ...options, code: { source: true, esm: true } }).addSchema(STEP, "step");
export const isRecord = ajv.compile({ $id: "isRecord", ...RECORD });
export const isKept = ajv.compile({ $id: "isKept", ...KEPT });
export const isInventory = ajv.compile({ $id: "isInventory", ...INVENTORY });
export const isBackupIndex = ajv.compile({ $id: "isBackupIndex", ...BACKUP_INDEX });
