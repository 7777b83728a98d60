import type { ErrorObject } from "ajv";
import { closestMatch } from "leven";
import type { InputError } from "../model/input-error.js";
import { quote } from "../model/json.js";
import type { Path } from "../model/path.js";
import type { Manifest } from "./manifest.js";

const TYPE_NAMES: Record<string, string> = { array: "a list", object: "a map", integer: "an integer" };

/** A validator's errors as one message. A misspelt key also makes the right one missing; the spelling is the cause. */
export function schemaFault(manifest: Manifest, errors: ErrorObject[] | null | undefined): InputError {
  const error =
    errors?.find(({ keyword }) => keyword === "additionalProperties") ??
    errors?.find(({ schemaPath }) => !schemaPath.includes("oneOf/"));
  if (error === undefined) return manifest.fault([], "is not valid");
  const { additionalProperty, missingProperty } = error.params as Record<string, string | undefined>;
  const key = additionalProperty ?? missingProperty;
  return manifest.fault([...pathOf(error), ...(key === undefined ? [] : [key])], reasonFor(error));
}

function pathOf({ instancePath }: ErrorObject): Path {
  const parts = instancePath.split("/").slice(1);
  return parts.map((part) => (/^\d+$/.test(part) ? Number(part) : part.replaceAll("~1", "/").replaceAll("~0", "~")));
}

function reasonFor({ keyword, data, schema, parentSchema, message, params }: ErrorObject): string {
  const { properties = {}, description = "" } = parentSchema as { properties?: object; description?: string };
  switch (keyword) {
    case "additionalProperties":
      return unknownKey(String(params.additionalProperty), Object.keys(properties), data as object);
    case "required":
      return "is missing";
    case "minLength":
    case "minProperties":
      return "is empty";
    case "type":
      return wrongType(String(schema), data);
    case "isNumber":
      return wrongType("number", data);
    case "const":
      return `must be ${String(schema)}, not ${quote(data)}`;
    case "pattern":
      return `${quote(data)} does not match ${String(schema)}. ${description}`;
    case "enum":
      return `must be one of ${quote(schema)}, not ${quote(data)}`;
    case "oneOf":
      return `must have exactly one of ${(schema as { required: string[] }[]).flatMap((one) => one.required).join(", ")}`;
    default:
      return `${message}, not ${quote(data)}`;
  }
}

function unknownKey(key: string, known: string[], object: object): string {
  const absent = known.filter((name) => !Object.hasOwn(object, name));
  const guess = closestMatch(key.toLowerCase(), absent);
  return `is not a known key; ${guess === undefined ? `the keys are ${known.join(", ")}` : `did you mean "${guess}"?`}`;
}

function wrongType(type: string, value: unknown): string {
  const hint = type === "string" && typeof value !== "object" ? "; quote it" : "";
  return `must be ${TYPE_NAMES[type] ?? `a ${type}`}, not ${quote(value)}${hint}`;
}
