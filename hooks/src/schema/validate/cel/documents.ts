import { Optional } from "@marcbachmann/cel-js";
import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { stringify } from "yaml";
/* eslint-disable no-restricted-imports -- these two only parse text, and fromYaml must read it as kubectl does */
import { splitDocuments } from "../../../load/text.js";
import { parseYaml } from "../../../load/yaml.js";
/* eslint-enable no-restricted-imports */
import { InputError } from "../../../model/input-error.js";
import { canonical, isNumeric, parseJson, setOwn, type Json, type JsonObject } from "../../../model/json.js";
import { spend } from "./budget.js";
import { asString, nanosOf, Opaque, RuleError, type Library } from "./values.js";

/** JSON as CEL values, with no schema: a whole number is an int. Keys are sorted, as the API server sorts them. */
export function toCel(value: Json | undefined, done = new Map<Json, unknown>()): unknown {
  if (isNumeric(value)) return BigInt.asIntN(64, whole(value) ?? 0n) === whole(value) ? BigInt(value) : Number(value);
  if (typeof value !== "object" || value === null) return value ?? null;
  if (done.has(value)) return done.get(value);
  const keys = (object: JsonObject): string[] => Object.keys(object).filter((key) => object[key] !== undefined);
  const converted = Array.isArray(value)
    ? value.map((item) => toCel(item, done))
    : new Map(
        keys(value)
          .sort()
          .map((key) => [key, toCel(value[key], done)]),
      );
  done.set(value, converted);
  return converted;
}

function whole(value: number | bigint): bigint | undefined {
  return typeof value === "bigint" || Number.isInteger(value) ? BigInt(value) : undefined;
}

/** A CEL value as JSON, in the form that a Kubernetes object has for it. */
export function fromCel(value: unknown): Json {
  spend(1);
  if (value === null || typeof value === "boolean") return value;
  if (typeof value === "string") return asString(value);
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (typeof value === "number" && Number.isFinite(value)) return value + 0;
  if (Array.isArray(value)) return value.map(fromCel);
  if (value instanceof Map) return fromMap(value);
  if (value instanceof UnsignedInt) return fromCel(value.value);
  if (value instanceof Uint8Array) return asString(Buffer.from(value).toString("base64"));
  if (value instanceof Date) return value.toISOString().replace(".000Z", "Z");
  if (value instanceof Duration) return goDuration(nanosOf(value));
  if (value instanceof Optional) throw new RuleError("an optional inside a list or map needs [?x] or {?key: x}");
  if (value instanceof Opaque) throw new RuleError(`JSON has no form for a ${value.kind}`);
  throw new RuleError(`JSON has no form for ${typeof value === "number" ? value : "this value"}`);
}

function fromMap(map: Map<unknown, unknown>): JsonObject {
  const object: JsonObject = {};
  for (const [key, member] of map) setOwn(object, asString(String(key)), fromCel(member));
  return object;
}

function goDuration(nanos: bigint): string {
  if (nanos < 0n) return `-${goDuration(-nanos)}`;
  const [hours, minutes] = [nanos / 3_600_000_000_000n, (nanos / 60_000_000_000n) % 60n];
  const seconds = (Number(nanos % 60_000_000_000n) / 1e9).toFixed(9).replace(/\.?0+$/, "");
  return `${hours ? `${hours}h` : ""}${hours || minutes ? `${minutes}m` : ""}${seconds}s`;
}

/** Quotes whatever YAML 1.1 or 1.2 would take for something other than a string. */
export const YAML_STYLE = { version: "1.1", compat: "core", lineWidth: 0, aliasDuplicateObjects: false } as const;

function reading(format: string, parse: (text: string) => Json): Library[string] {
  return (source) => {
    const text = asString(source);
    spend(text.length);
    try {
      return toCel(parse(text));
    } catch (error) {
      const cause = error instanceof InputError ? `line ${error.location?.line} ${error.reason}` : String(error);
      throw new RuleError(`the text is not ${format}: ${cause}`);
    }
  };
}

function parseOneDocument(text: string): Json {
  const [first, second] = splitDocuments(text.replaceAll("\r\n", "\n"), "");
  if (second) throw new InputError("starts a second document", second);
  return first ? parseYaml(first) : null;
}

export const DOCUMENTS: Library = {
  fromJson: reading("JSON", parseJson),
  fromYaml: reading("YAML", parseOneDocument),
  toJson: (value) => canonical(fromCel(value)),
  toYaml: (value) => stringify(fromCel(value), { ...YAML_STYLE, sortMapEntries: true, indentSeq: false }),
};
