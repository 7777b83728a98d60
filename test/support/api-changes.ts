/* eslint-disable @typescript-eslint/no-explicit-any -- the objects have each project's own shape */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseManifests } from "../../hooks/src/load/manifest.js";
import { toMigration } from "../../hooks/src/load/migration.js";
import { isObject, stringifyJson } from "../../hooks/src/model/json.js";
import { crdWith } from "./crd.js";

const read = (path: string): any[] => {
  const text = readFileSync(join(import.meta.dirname, path), "utf8");
  return parseManifests({ file: path, line: 1, text }).map(({ value }) => value);
};

export const API_CHANGES = read("api-changes.yaml").map((change) => ({
  ...change,
  steps: change.steps ?? read(`../../examples/migrations/kueue/${change.example}.yaml`)[0].spec.steps,
}));

/** The narrowest schema of these values. An object whose keys are like labels is a map. */
export function schemaFor(values: any[]): any {
  const [first] = values;
  if (Array.isArray(first)) return { type: "array", items: schemaFor(values.flat()) };
  if (!isObject(first)) return { type: ["number", "bigint"].includes(typeof first) ? "integer" : typeof (first ?? "") };
  const keys = [...new Set(values.flatMap(Object.keys))].filter((key) => key !== "metadata");
  if (keys.some((key) => key.includes("/")))
    return { type: "object", additionalProperties: schemaFor(values.flatMap(Object.values)) };
  const members = (key: string) => values.map((value) => value[key]).filter((member) => member !== undefined);
  return { type: "object", properties: Object.fromEntries(keys.map((key) => [key, schemaFor(members(key))])) };
}

export function crdFor(values: any[], { group = "example.com", kind = "Widget", version = "v2" } = {}): any {
  return crdWith(schemaFor(values), kind, group, [version]);
}

export function migrationFor(spec: object, crd = "widgets.example.com"): any {
  return { apiVersion: "crdlift.dev/v1", kind: "Migration", metadata: { name: "change" }, spec: { crd, ...spec } };
}

/** Through the loader, with its checks. */
export function loaded(spec: object) {
  return toMigration(parseManifests({ file: "m.json", line: 1, text: stringifyJson(migrationFor(spec), 1) })[0]);
}
