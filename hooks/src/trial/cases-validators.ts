import { Ajv } from "ajv";
import schema from "../../../schemas/cases.schema.json" with { type: "json" };
import type { JsonObject } from "../model/json.js";

// The bundler compiles this file's validator ahead of time.

export interface WrittenCase {
  name: string;
  input: JsonObject & { apiVersion: string; kind: string };
  expected?: JsonObject;
  refused?: string;
}

const options = { allErrors: true, verbose: true, strict: false, validateSchema: false };

export const ajv = new Ajv({ ...options, code: { source: true, esm: true } });
export const validateCases = ajv.compile<{ cases: WrittenCase[] }>({ ...schema, $id: "validateCases" });
