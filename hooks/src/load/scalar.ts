import { Schema, Type } from "js-yaml";

export type Scalar = null | boolean | number | bigint | string;

const WORDS = new Map<string, Scalar>([
  ...spellings("y yes on true", true),
  ...spellings("n no off false", false),
  ...spellings("~ null", null),
  ...spellings(".inf +.inf", Infinity),
  ...spellings("-.inf", -Infinity),
  [".nan", NaN],
  [".NaN", NaN],
  [".NAN", NaN],
  ["", null],
]);

function spellings(words: string, value: Scalar): [string, Scalar][] {
  return words
    .split(" ")
    .flatMap((word) => [word, word.toUpperCase(), word.replace(/[a-z]/, (letter) => letter.toUpperCase())])
    .map((word) => [word, value]);
}

const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9]\d*)$/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;
const FLOAT_FROM_DOT = /^\.\d+(?:_\d+)*(?:[eE][-+]?\d+(?:_\d+)*)?$/;

/**
 * An unquoted scalar as kubectl reads it, which is neither YAML 1.1 nor 1.2: `yes` and `0777` are a boolean and
 * an octal number, `1e3` and `0o17` are numbers, and dates, `1:30` and `=` are strings.
 */
export function resolvePlain(text: string): Scalar {
  const word = text.length <= 5 ? WORDS.get(text) : undefined;
  if (word !== undefined) return word;
  if (!/^[-+\d.]/.test(text) || (text.startsWith(".") && !FLOAT_FROM_DOT.test(text))) return text;
  const digits = text.replaceAll("_", "");
  return asInteger(digits) ?? asFloat(digits) ?? text;
}

function asInteger(text: string): number | bigint | undefined {
  const [, sign, digits] = (text.length <= 100 && INTEGER.exec(text)) || [];
  if (digits === undefined) return undefined;
  const size = BigInt(digits.replace(/^0(?=\d)/, "0o"));
  const value = sign === "-" ? -size : size;
  if (value < -(2n ** 63n) || value >= 2n ** (sign === "" ? 64n : 63n)) return undefined;
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

function asFloat(text: string): number | bigint | undefined {
  const value = FLOAT.test(text) ? Number(text) : NaN;
  if (!Number.isFinite(value)) return undefined;
  // Below 1e21 a whole float is sent in digits, so the server takes it for an integer.
  return Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21 ? BigInt(String(value)) : value + 0;
}

const TAG = "tag:yaml.org,2002:";
export const MERGE_TAG = `${TAG}merge`;
const scalarType = (tag: string, construct: (text: string) => unknown): Type =>
  new Type(tag, { kind: "scalar", construct: (text: string | null) => construct(String(text ?? "")) });

/** These rules for js-yaml. As in kubectl, a tag that means nothing is ignored. */
export const KUBECTL_SCHEMA = new Schema({
  implicit: [
    new Type(MERGE_TAG, { kind: "scalar", resolve: (text) => text === "<<" }),
    scalarType("plain", resolvePlain),
  ],
  explicit: [
    ...["int", "float", "bool", "null"].map((name) => scalarType(TAG + name, resolvePlain)),
    scalarType(`${TAG}binary`, (text) => Buffer.from(text, "base64").toString("utf8")),
    ...(["scalar", "sequence", "mapping"] as const).map(
      (kind) => new Type("", { kind, multi: true, construct: (value: unknown) => value ?? "" }),
    ),
  ],
});
